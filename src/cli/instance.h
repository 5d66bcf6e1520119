/*
 * The PostgreSQL instances of a cluster that lies in one directory.  That holds a data directory
 * and a log for each, their sockets, and the password of the node role.
 */
#ifndef TD_CLI_INSTANCE_H
#define TD_CLI_INSTANCE_H

#include <stdbool.h>

#define TD_CLUSTER_DATABASE "tdext"
#define TD_NODE_ROLE "tdext_node"

typedef struct TdInstance
{
	const char *home; /* the cluster's directory, as an absolute path */
	const char *name; /* pe, node1, node2 ... */
	const char *data;
	int port; /* 0 if it does not exist */
} TdInstance;

/* Drops the PG* variables, which would reach the servers and their links. */
extern void td_instance_clear_environment(void);

/* Runs one of the server's programs, or fails with what it printed.  The list ends with NULL. */
extern void td_instance_run(const char *const *arguments);

/* Adds text to a file, which only its owner may read, and flushes it. */
extern void td_instance_append(const char *path, const char *text);

/* All strings are in the pool. */
extern TdInstance td_instance_find(const char *home, const char *name);

/* Makes the data directory; `settings` are lines for postgresql.conf. */
extern void td_instance_create(const TdInstance *instance, const char *locale,
							   const char *settings);

/* Stops the instance and deletes its data directory, as far as it can. */
extern void td_instance_remove(const TdInstance *instance);

extern bool td_instance_is_running(const TdInstance *instance);

/* Both do nothing if that is so already.  They say why they failed, and return false. */
extern bool td_instance_start(const TdInstance *instance);
extern bool td_instance_stop(const TdInstance *instance);

/* Stops it at once, even if it is frozen. */
extern void td_instance_kill(const TdInstance *instance);

/* Makes it the program's connection, as the operating system's user. */
extern void td_instance_connect(const TdInstance *instance, const char *database);

/* The node role's password, which the first call makes; and how other instances reach this one. */
extern char *td_instance_password(const char *home);
extern char *td_instance_conninfo(const TdInstance *instance);

#endif
