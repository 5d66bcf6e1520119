/*
 * Fingerprints of bytes.
 */
#include <endian.h>
#include <string.h>

#include "src/cli/fingerprint.h"

int64_t
td_fingerprint_add(int64_t fingerprint, const char *bytes, size_t length)
{
	uint64_t state = (uint64_t) fingerprint + length;

	for (size_t at = 0; at < length; at += sizeof(uint64_t))
	{
		uint64_t word = 0;

		if (length - at >= sizeof(word))
			memcpy(&word, bytes + at, sizeof(word));
		else
			memcpy(&word, bytes + at, length - at);
		state = (state ^ le64toh(word)) * UINT64_C(0x9E3779B97F4A7C15);
		state ^= state >> 32;
	}
	return (int64_t) (state >> 1);
}
