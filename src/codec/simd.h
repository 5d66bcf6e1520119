/*
 * Choosing a kernel's instruction set at run time.
 *
 * A function marked TD_KERNEL is compiled twice, for AVX2 and for the baseline, and the dynamic
 * loader binds the one that the processor can run.  With -DTD_PORTABLE, or on another processor
 * family, there is only the baseline.  Kernels are plain loops that the compiler vectorizes; the
 * few that need intrinsics sit under TD_HAVE_AVX2 and are called when td_simd_avx2() says so.
 */
#ifndef TD_CODEC_SIMD_H
#define TD_CODEC_SIMD_H

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(TD_PORTABLE)
#define TD_HAVE_AVX2 1
#define TD_KERNEL __attribute__((target_clones("avx2", "default")))
#define TD_AVX2 __attribute__((target("avx2,bmi,bmi2,popcnt")))
#define td_simd_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#else
#define TD_KERNEL
#endif

#endif
