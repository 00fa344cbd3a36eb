#include "kernel.h"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "file.h"
#include "sanitizer.h"

/* Kernels are linked against nothing, which is faster, so what they call has to be in the global scope. */
static void expose_libraries(void)
{
    static bool exposed;
    if (exposed)
        return;
    exposed = true;
    (void)dlopen("libm.so.6", RTLD_NOW | RTLD_GLOBAL);
    if (SIM_UBSAN)
        (void)dlopen("libubsan.so.1", RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
}

/* Shared arrays are the zero-initialised variables, and have mangled names, unlike the prelude's and ASan's. */
static bool is_shared_array(const Elf64_Sym *symbol, const char *name, const Elf64_Ehdr *header,
                            const Elf64_Shdr *sections)
{
    return ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT && symbol->st_shndx < header->e_shnum &&
           sections[symbol->st_shndx].sh_type == SHT_NOBITS && strncmp(name, "_Z", 2) == 0;
}

static bool add_shared_array(sim_kernel *kernel, unsigned char *start, size_t size)
{
    /* Clang counts ASan's red zone in a symbol's size. */
    const unsigned char *red_zone = SIM_FIRST_POISONED(start, size);
    if (red_zone)
        size = (size_t)(red_zone - start);
    sim_span *grown = realloc(kernel->shared, (kernel->shared_count + 1) * sizeof *grown);
    if (!grown)
        return false;
    kernel->shared = grown;
    grown[kernel->shared_count++] = (sim_span){start, size};
    kernel->shared_bytes += size;
    return true;
}

static bool read_symbols(sim_kernel *kernel, const char *object)
{
    struct link_map *map;
    if (dlinfo(kernel->library, RTLD_DI_LINKMAP, &map) != 0)
        return false;
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)object;
    const Elf64_Shdr *sections = (const Elf64_Shdr *)(object + header->e_shoff);
    for (const Elf64_Shdr *table = sections; table < sections + header->e_shnum; table++) {
        if (table->sh_type != SHT_SYMTAB)
            continue;
        const Elf64_Sym *symbols = (const Elf64_Sym *)(object + table->sh_offset);
        for (size_t i = 0; i < table->sh_size / sizeof *symbols; i++) {
            const char *name = object + sections[table->sh_link].sh_offset + symbols[i].st_name;
            kernel->cooperates |= strstr(name, "sim_meet_others") != NULL;
            if (is_shared_array(&symbols[i], name, header, sections) &&
                /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
                !add_shared_array(kernel, (unsigned char *)(map->l_addr + symbols[i].st_value), symbols[i].st_size))
                return false;
        }
    }
    return true;
}

static const char *describe(sim_kernel *kernel, const void *object, size_t size)
{
    const size_t *parameter_size = dlsym(kernel->library, "sim_parameter_size");
    const int *launch_bound = dlsym(kernel->library, "sim_launch_bound");
    kernel->state = dlsym(kernel->library, "sim_shared_state");
    kernel->run_thread = (void (*)(const void *))dlsym(kernel->library, "sim_run_thread");
    if (!parameter_size || !kernel->state || !kernel->run_thread)
        return "the object has no kernel";
    kernel->parameter_size = *parameter_size;
    kernel->launch_bound = launch_bound ? (unsigned)*launch_bound : MAX_THREADS;
    /* The caller's image need not be aligned. */
    char *copy = malloc(size);
    bool described = copy && read_symbols(kernel, memcpy(copy, object, size));
    free(copy);
    return described ? NULL : "out of memory";
}

const char *sim_kernel_load(sim_kernel *kernel, const void *object, size_t size)
{
    expose_libraries();
    sim_path path;
    if (!sim_write_new_file(NULL, object, size, &path))
        return "cannot write to the temporary folder";
    *kernel = (sim_kernel){.library = dlopen(path.chars, RTLD_NOW | RTLD_LOCAL)};
    unlink(path.chars);
    if (!kernel->library) {
        const char *reason = dlerror();
        return reason ? reason : "cannot load the object";
    }
    const char *problem = describe(kernel, object, size);
    if (problem)
        sim_kernel_unload(kernel);
    return problem;
}

void sim_kernel_unload(sim_kernel *kernel)
{
    free(kernel->shared);
    dlclose(kernel->library);
}
