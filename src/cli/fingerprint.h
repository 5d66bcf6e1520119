/*
 * Fingerprints of bytes, which tell that a file has changed.  Restart logs and archives hold them.
 */
#ifndef TD_CLI_FINGERPRINT_H
#define TD_CLI_FINGERPRINT_H

#include <stddef.h>
#include <stdint.h>

/* Extends a fingerprint, which starts at 0 and is never negative. */
extern int64_t td_fingerprint_add(int64_t fingerprint, const char *bytes, size_t length);

#endif
