/*
 * The few services of a server that the codecs use.
 */
#ifndef TD_TEST_SERVER_H
#define TD_TEST_SERVER_H

#include <setjmp.h>

/* Where an error goes.  While it is NULL, an error ends the program. */
extern jmp_buf *test_error_target;

/* Allocating more at once is an error, as running out of memory would be. */
extern Size test_allocation_limit;

extern void test_raise(const char *problem) __attribute__((noreturn));

/* Frees everything. */
extern void test_reset_memory(void);

#endif
