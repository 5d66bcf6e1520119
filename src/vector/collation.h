/*
 * What the kernels may assume about a collation.
 */
#ifndef TD_VECTOR_COLLATION_H
#define TD_VECTOR_COLLATION_H

/* Whether it orders strings as memcmp() does. */
extern bool td_collation_is_bytewise(Oid collation);

/* Whether it changes the case of ASCII letters as the C locale does. */
extern bool td_collation_cases_ascii(Oid collation);

#endif
