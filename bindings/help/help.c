#include "help.h"

#include "help_sources.h"

const cli_module cli_help_modules[] = {EMBEDDED_MODULES(CLI_MODULE){0}};
