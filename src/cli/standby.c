/*
 * Makes and promotes the PE's standby, with PostgreSQL's streaming replication.
 *
 * The standby is made synchronous last, and a file in its directory then says so.  Without that
 * file it may lack acknowledged commits, and is not promoted.
 */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "src/cli/failure.h"
#include "src/cli/server.h"
#include "src/cli/standby.h"

#define SLOT "tdext_standby"
#define POLL_US 50000

static char *
proof_path(const TdInstance *standby)
{
	return td_pool_printf("%s/tdext_synchronous", standby->data);
}

const char *
td_standby_state(void)
{
	const char *state = td_server_value(
		"SELECT CASE WHEN r.state = 'streaming' AND r.sync_state = 'sync' THEN 'up' ELSE 'catching up' END "
		"FROM pg_catalog.pg_stat_replication r JOIN pg_catalog.pg_replication_slots s ON s.active_pid = r.pid "
		"WHERE s.slot_name = $1",
		SLOT);

	return state ? state : "down";
}

static void
set_synchronous(const char *name)
{
	td_server_run(td_pool_printf("ALTER SYSTEM SET synchronous_standby_names = '%s'", name));
	td_server_run("SELECT pg_catalog.pg_reload_conf()");
}

static void
drop_slot(void)
{
	while (td_server_value(
		"SELECT 1 FROM pg_catalog.pg_replication_slots WHERE slot_name = $1 AND active", SLOT))
		usleep(POLL_US);
	td_server_value("SELECT pg_catalog.pg_drop_replication_slot(slot_name) "
					"FROM pg_catalog.pg_replication_slots WHERE slot_name = $1",
					SLOT);
}

static void
wait_until_up(const TdInstance *standby)
{
	while (strcmp(td_standby_state(), "up") != 0)
	{
		if (!td_instance_is_running(standby))
			td_fail("the standby has stopped; see %s.log", standby->data);
		usleep(POLL_US);
	}
}

void
td_standby_create(const TdInstance *pe, const TdInstance *standby)
{
	td_instance_connect(pe, TD_CLUSTER_DATABASE);
	set_synchronous("");
	drop_slot();
	td_instance_run((const char *[]){"pg_basebackup", "-D", standby->data, "-h", pe->home, "-p",
									 td_pool_printf("%d", pe->port), "-d",
									 ("application_name=" SLOT), "-RCS", SLOT, "-cfast", NULL});
	unlink(proof_path(standby)); /* the PE keeps its own if its promotion was interrupted */
	td_instance_append(td_pool_printf("%s/postgresql.auto.conf", standby->data),
					   td_pool_printf("port = %d\n", standby->port));
	if (!td_instance_start(standby))
		td_fail("could not start the standby on port %d", standby->port);
	set_synchronous(SLOT);
	wait_until_up(standby);

	/* A commit that has waited for the standby shows that it has all earlier ones. */
	td_instance_connect(pe, TD_CLUSTER_DATABASE);
	td_server_run(
		"SET synchronous_commit = on; SELECT pg_catalog.pg_logical_emit_message(true, 'tdext', '')");
	td_instance_append(proof_path(standby), "");
}

void
td_standby_drop(const TdInstance *pe, const TdInstance *standby)
{
	td_instance_connect(pe, TD_CLUSTER_DATABASE);
	td_instance_remove(standby);
	set_synchronous("");
	drop_slot();
}

static void
rename_directory(const char *from, const char *to)
{
	if (rename(from, to) != 0)
		td_fail("could not rename \"%s\" to \"%s\": %s", from, to, strerror(errno));
}

static char *
retire(const TdInstance *pe)
{
	char *path;
	int number = 0;

	do
		path = td_pool_printf("%s/retired%d", pe->home, ++number);
	while (access(path, F_OK) == 0);
	td_instance_kill(pe);
	rename_directory(pe->data, path);
	return path;
}

/* Each step can be done again, so a promotion that was interrupted is finished by the next. */
char *
td_standby_promote(const TdInstance *pe, const TdInstance *standby)
{
	char *retired = NULL;

	if (access(proof_path(standby), F_OK) != 0)
		td_fail("the standby has never been synchronous, so it may lack commits");
	if (access(pe->data, F_OK) == 0)
		retired = retire(pe);
	if (!td_instance_start(standby))
		td_fail("could not start the standby");
	td_instance_connect(standby, TD_CLUSTER_DATABASE);
	td_server_run("SELECT pg_catalog.pg_promote(true, 3600) WHERE pg_catalog.pg_is_in_recovery()");
	td_server_run("ALTER SYSTEM RESET primary_conninfo");
	td_server_run("ALTER SYSTEM RESET primary_slot_name");
	td_server_run("ALTER SYSTEM RESET port");
	td_server_logoff();
	if (!td_instance_stop(standby))
		td_fail("could not restart the standby as the PE");
	rename_directory(standby->data, pe->data);

	TdInstance promoted = td_instance_find(pe->home, pe->name);

	unlink(proof_path(&promoted));
	if (!td_instance_start(&promoted))
		td_fail("could not start the new PE");
	return retired;
}
