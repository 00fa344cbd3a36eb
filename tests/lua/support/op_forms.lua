-- Uses of ops that the tables of every op leave out. Each is a function and the shapes of its inputs.
local tide = require "tide"
local arrays = require "support.arrays"

local function on(x, data, dtype) return tide.tensor(data, { dtype = dtype or "int64", device = x.device }) end
local function well_posed(x) return x + 3 * tide.eye(x:size(-1), { device = x.device }) end
local function with_nans(x) return x + on(x, { { 0, 0 / 0, 0 }, { 0, 0, 0 } }, "float64") end

local function scattered(how, include_self)
  return function(x, source)
    return x:scatter_reduce(2, on(x, { { 1, 1, 3 }, { 2, 2, 2 } }), source, how, { include_self = include_self })
  end
end

local FORMS = {
  powers = { function(x) return x ^ 0, x ^ 1, x ^ 2, x ^ 3, x ^ 0.5, x ^ -0.5, x ^ -1, x ^ 2.5, 2 ^ x end, { 3 } },
  one_sided_clamps = { function(x, y) return x:clamp(y), x:clamp(nil, y), x:clamp(0.5) end, { 4 }, { 2, 1 } },
  a_list_of_0d_tensors = {
    function(x, a) return x * { a, 2, a * a }, tide.full({ 2 }, a), x:clone():set(2, a) end,
    { 3 }, {},
  },
  norms = {
    function(x)
      x = x - 0.5
      return x:norm { p = 1 }, x:norm { p = 3, dim = 2 }, x:norm { p = math.huge, dim = 1 }, x:norm { p = -math.huge },
        x:norm { p = 0 }, x:norm { p = 0.5 }, x:norm { p = -1 }
    end, { 2, 3 },
  },
  distances = {
    function(a, b) return a:cdist(b), a:cdist(b, { p = 3 }), a:cdist(b, { p = math.huge }) end, { 2, 2, 3 }, { 3, 3 },
  },
  reductions_that_skip_nan = {
    function(x)
      x = with_nans(x)
      return x:nansum(2), x:nanmean(2), x:nanvar(2), x:nanstd()
    end, { 2, 3 },
  },
  corrections = {
    function(x) return x:var { correction = 0 }, x:std(2, { correction = 1.5 }), (x:var_mean(1)) end,
    { 2, 3 },
  },
  only_the_mean_of_var_mean = { function(x) return select(2, x:var_mean(2)) end, { 2, 3 } },
  long_running_products = { function(x) return (x + 0.5):cumprod(2) end, { 1, 11 } },
  softmax_down_columns = { function(x) return x:softmax(1), x:log_softmax(2), x[1][1]:softmax(1) end, { 2, 3 } },
  quantiles_by_their_fractions = { function(x, q) return x:quantile(q, 1), x:quantile(q[1]) end, { 4, 2 }, { 2 } },
  overlapping_windows = { function(x) return x:unfold(2, 3, 1), x:unfold(2, 2, 3), x.T:unfold(1, 2, 1) end, { 2, 5 } },
  brackets = {
    function(x)
      return x[on(x, { 2, -1, 2 })], x[{ {}, on(x, { { 1 }, { 3 } }), on(x, { 2, 1 }) }], x
        [{ 2, { 1, 3, 2 } }]
    end,
    { 2, 3, 2 },
  },
  assignment_to_repeated_places = {
    function(x, y)
      x[{ {}, on(x, { 3, 1, 3 }) }] = y
      x[on(x, { 1 })] = y[2]
      return x
    end, { 2, 3 }, { 3 },
  },
  assignment_through_a_mask = {
    function(x, y)
      x[on(x, { true, false, true }, "bool")] = y
      return x
    end, { 3, 2 }, { 2 },
  },
  a_mask = {
    function(x, y)
      local mask = on(x, { { true, false }, { true, true } }, "bool")
      x[mask] = x[mask] * y
      return x, x.T[mask]
    end,
    { 2, 2 },
    { 3 },
    only_eager = true,
  },
  a_scatter_from_a_larger_source = {
    function(x, y) return x:scatter(2, on(x, { { 2, 2, 1 } }), y) end,
    { 2, 3 }, { 2, 4 },
  },
  scattered_products = { scattered("prod", true), { 2, 3 }, { 2, 4 } },
  scattered_minima = { scattered("amin", true), { 2, 3 }, { 2, 4 } },
  scattered_products_alone = { scattered("prod", false), { 2, 3 }, { 2, 3 } },
  results_into_views = {
    function(x, y)
      local out = tide.zeros_like(x)
      tide.matmul(x, y, { out = out.T[1] })
      tide.sum(x, 1, { out = out[2] })
      return out, tide.argmax(x, 1, { out = y * 2 })
    end, { 2, 2 }, { 2 },
  },
  solving_batches = { function(a, b) return tide.linalg.solve(well_posed(a), b) end, { 2, 1, 2, 2 }, { 1, 3, 2, 2 } },
  determinants = { function(a) return tide.linalg.det(a), tide.linalg.slogdet(well_posed(a)) end, { 2, 3, 3 } },
  an_upper_cholesky_factor = {
    function(a) return tide.linalg.cholesky(well_posed(a + a:transpose(-1, -2)), { upper = true }) end, { 2, 3, 3 },
  },
  fits = { function(a, b) return tide.linalg.lstsq(a, b), tide.linalg.pinv(a.T) end, { 4, 2 }, { 4, 3 } },
}
for _, shapes in ipairs {
  { { 3 }, { 3 } }, { { 3 }, { 3, 2 } }, { { 2, 3 }, { 3 } }, { { 3 }, { 2, 3, 2 } }, { { 2, 2, 3 }, { 3 } },
  { { 2, 3 }, { 2, 3, 2 } }, { { 2, 2, 3 }, { 3, 2 } }, { { 2, 1, 2, 3 }, { 2, 3, 1 } }, { { 2, 0 }, { 2, 0, 3 } },
} do
  FORMS["matmul of " .. arrays.text(shapes[1]) .. " by " .. arrays.text(shapes[2])] = {
    function(a, b)
      local function turned(x) return x.ndim < 2 and x or x:transpose(-1, -2):contiguous():transpose(-1, -2) end
      return a:matmul(b), turned(a):matmul(turned(b))
    end, table.unpack(shapes),
  }
end

return FORMS
