"""The functions of LLVM and of the vendors' device libraries that have no shared memory.

Each is named, since anybody may give a function of their own a library's prefix.
"""

import re

# In both NVIDIA's libdevice and AMD's OCML.
_MATH = """
    a?(cos|sin|tan)h? atan2 cbrt ceil copysign cospi erf erfc erfcinv erfcx erfinv exp exp10 exp2
    expm1 fabs fdim floor fma fmax fmin fmod frexp hypot ilogb j0 j1 ldexp lgamma log log10 log1p
    log2 logb modf nan nearbyint nextafter pow rcbrt remainder remquo rhypot rint round rsqrt
    scalbn sincos sincospi sinpi sqrt tgamma trunc y0 y1
"""
_LIBDEVICE_MATH = "cyl_bessel_i[01] jn llrint llround normcdf normcdfinv powi r?norm([34]d)? yn"
_LIBDEVICE_OTHERS = """
    (ll)?abs (brev|clz|ffs|popc)(ll)? byte_perm u?(ll)?(max|min) u?mul(24|64hi|hi) u?r?hadd u?sad
    fast_(cos|exp|exp10|fdivide|log|log10|log2|pow|sin|sincos|tan|tanh)f
    finitef isfinited (isinf|isnan|signbit)[df] rcp64h saturatef
    ([df](add|div|mul|rcp|sqrt|sub)|fma|fmaf|fmaf_ieee)_r[dnuz] frsqrt_rn
    (double|float|u?int|u?ll)2(double|float|u?int|u?ll)_r[dnuz] float2half_rn half2float
    double2(hi|lo)int hiloint2double double_as_longlong longlong_as_double float_as_u?int
    u?int_as_float
"""
_OCML_MATH = """
    (acos|asin|atan|atan2|tan)pi (add|fma|mul|sub)_rt[enpz] fmuladd fract i0 i1 isfinite isinf
    isnan isnormal r?len[34] mad max min ncdf ncdfinv pown powr rootn signbit
    cabs ca?(cos|sin|tan)h? cexp clog csqrt
    native_(cos|exp|exp10|exp2|log|log10|log2|recip|rsqrt|sin|sqrt)
"""
_OCKL = """
    get_(global|group|local)_id get_(global|local)_(size|linear_id) get_enqueued_local_size
    get_global_offset get_num_groups get_work_dim printf_(append_args|append_string_n|begin)
"""


def _any_of(*tables: str) -> str:
    return f"({'|'.join(' '.join(tables).split())})"


_NAMES = re.compile(
    _any_of(
        r"llvm\..* vprintf __assertfail malloc free",  # LLVM lets nobody define an `llvm.` name.
        f"__nv_{_any_of(_MATH, _LIBDEVICE_MATH)}f?",
        f"__nv_{_any_of(_LIBDEVICE_OTHERS)}",
        f"__ocml_{_any_of(_MATH, _OCML_MATH)}_(2?f16|f32|f64)",
        f"__ockl_{_any_of(_OCKL)}",
    )
)


def is_in_a_library(name: str) -> bool:
    return bool(_NAMES.fullmatch(name))
