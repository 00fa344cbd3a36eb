/* The states of the folds in folds.def. `settle` is called whenever the count of elements has about doubled. */
#define SIMPLE_FOLD(Name, Type, start_value, contribution, merged) \
    struct Name {                                                  \
        Type value;                                                \
        TD_SCALAR void start()                                     \
        {                                                          \
            value = (Type)(start_value);                           \
        }                                                          \
        TD_SCALAR void join(Type b)                                \
        {                                                          \
            const Type a = value;                                  \
            value = (Type)(merged);                                \
        }                                                          \
        TD_SCALAR void add(Type x, Index)                          \
        {                                                          \
            join(contribution);                                    \
        }                                                          \
        TD_SCALAR void merge(const Name &other)                    \
        {                                                          \
            join(other.value);                                     \
        }                                                          \
        TD_SCALAR void settle()                                    \
        {                                                          \
        }                                                          \
        TD_SCALAR Type result(int) const                           \
        {                                                          \
            return value;                                          \
        }                                                          \
    };

/* A thread meets its positions in order. If nothing beats the start, all are equal to it, and the first wins. */
#define POSITION_FOLD(Name, Type, start_value, b_beats_a)                                                          \
    struct Name {                                                                                                  \
        Type value;                                                                                                \
        Index place;                                                                                               \
        static TD_SCALAR bool beats(Type b, Type a)                                                                \
        {                                                                                                          \
            return b_beats_a;                                                                                      \
        }                                                                                                          \
        TD_SCALAR void start()                                                                                     \
        {                                                                                                          \
            value = (Type)(start_value), place = 0;                                                                \
        }                                                                                                          \
        TD_SCALAR void take_if(bool wins, Type x, Index position)                                                  \
        {                                                                                                          \
            value = wins ? x : value;                                                                              \
            place = wins ? position : place;                                                                       \
        }                                                                                                          \
        TD_SCALAR void add(Type x, Index position)                                                                 \
        {                                                                                                          \
            take_if(beats(x, value), x, position);                                                                 \
        }                                                                                                          \
        TD_SCALAR void merge(const Name &other)                                                                    \
        {                                                                                                          \
            take_if(beats(other.value, value) || (!beats(value, other.value) && other.place < place), other.value, \
                    other.place);                                                                                  \
        }                                                                                                          \
        TD_SCALAR void settle()                                                                                    \
        {                                                                                                          \
        }                                                                                                          \
        TD_SCALAR Index result(int) const                                                                          \
        {                                                                                                          \
            return place;                                                                                          \
        }                                                                                                          \
    };

struct Moments {
    td_moments m;

    TD_SCALAR void start()
    {
        m = td_moments();
    }

    TD_SCALAR void add(double x, Index)
    {
        m.centre = td_centre_for(m.centre, m.count, x * TD_SHRINK);
        const double deviation = fma(x, TD_SHRINK, -m.centre);
        m.sum += deviation;
        m.squares = fma(deviation, deviation, m.squares);
        m.count += 1;
    }

    TD_SCALAR void merge(const Moments &other)
    {
        m = td_move_centre(td_merge_moments(m, other.m));
    }

    TD_SCALAR void settle()
    {
        m = td_move_centre(m);
    }

    TD_SCALAR double result(int output) const
    {
        return output == 0 ? td_spread_of(m) : td_mean_of(m);
    }
};

/* All of a stage's folds for one result. It is a whole number of words, to be shuffled by. */
#define DECLARE_FOLD(n) Fold##n fold##n;
#define STATE                 \
    struct __align__(8) State \
    {                         \
        FOLDS(DECLARE_FOLD)   \
    };
