/*
 * Fetching memory that is about to be changed.
 */
#ifndef TD_BASE_PREFETCH_H
#define TD_BASE_PREFETCH_H

/*
 * Also takes the line from other processors' caches, so that the write need not wait for them.  For
 * plain x86-64, compilers make the built-in a prefetch for reading.
 */
static inline void
td_prefetch_write(const volatile void *address)
{
#if defined(__x86_64__) && !defined(TD_PORTABLE)
	__asm__("prefetchw (%0)" : : "r"(address));
#else
	__builtin_prefetch((const void *) address, 1);
#endif
}

#endif
