/*
 * The first call on every link, in which both ends check that they belong together.
 */
#ifndef TD_BYNET_HELLO_H
#define TD_BYNET_HELLO_H

#include "lib/stringinfo.h"

#include "src/catalog/member.h"

#define TD_HELLO_SERVICE "link.hello"

typedef enum TdHelloPurpose
{
	TD_HELLO_SERVE, /* the database must be that node of this cluster */
	TD_HELLO_JOIN	/* it becomes so, whether or not the caller commits */
} TdHelloPurpose;

extern void td_hello_init(void);

/* Outside a transaction this repeats what it last learnt of the database. */
extern StringInfo td_hello_request(int node, TdHelloPurpose purpose);
extern void td_hello_take_reply(int node, const char *reply, int length);

/* On a node: ends the link if the database has changed its membership since the hello. */
extern void td_hello_check_link(void);

/* Connects to the member only to say hello, and raises its objection if it has one. */
extern void td_link_greet(const TdMember *member, TdHelloPurpose purpose);

#endif
