/*
 * The commands of tdext cluster.
 */
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/cli/cluster.h"
#include "src/cli/failure.h"
#include "src/cli/instance.h"
#include "src/cli/server.h"
#include "src/cli/standby.h"
#include "src/cli/status.h"

#define MAX_NODES 120
#define MAX_PORT 65535
#define MAX_HOME_BYTES 92 /* with "/.s.PGSQL.65535", all that a socket's address holds */
#define PE_CONNECTIONS 100
#define EXIT_NOT_ALL_UP 3

typedef struct Cluster
{
	const char *home;
	int nodes_wanted;
	int port; /* 0 unless given */
	const char *locale;
	const char *clique;
	const char *node; /* to rebuild */

	TdInstance standby;
	TdInstance instances[MAX_NODES + 1]; /* the PE, then the nodes */
	int count;
	int existing; /* those after these are being made */
} Cluster;

static const char help[] =
	"tdext cluster runs a PE and its nodes on this machine, as the current user.\n\n"
	"Usage: tdext cluster create DIR [--nodes N] [--port P] [--locale NAME]\n"
	"       tdext cluster add-node DIR [--port P] [--clique NAME]\n"
	"       tdext cluster rebuild-node DIR NODE [--port P]\n"
	"       tdext cluster add-standby DIR [--port P]\n"
	"       tdext cluster start|stop|status|promote|drop-standby DIR\n\n"
	"  create       makes and starts DIR/pe on port P (5432), and DIR/node1 to DIR/nodeN (2) on\n"
	"               the ports after it; the locale is C.UTF-8 unless given\n"
	"  add-node     adds the next node, and with it a map for new tables\n"
	"  rebuild-node makes a node whose data directory is lost anew, from its buddies\n"
	"  add-standby  gives the PE a standby that its commits wait for, on the port before its own\n"
	"  promote      stops the PE and puts the standby in its place\n"
	"  status       exits with 3 unless every instance is up\n\n"
	"Connect with: psql -h DIR -p P " TD_CLUSTER_DATABASE "\n";

static TdInstance
find_node(const Cluster *cluster, int number)
{
	return td_instance_find(cluster->home, td_pool_printf("node%d", number));
}

static void
find_instances(Cluster *cluster)
{
	cluster->instances[cluster->count++] = td_instance_find(cluster->home, "pe");
	if (cluster->instances[0].port == 0)
		td_fail("\"%s\" holds no cluster", cluster->home);
	for (int number = 1; number <= MAX_NODES; number++)
	{
		cluster->instances[cluster->count] = find_node(cluster, number);
		cluster->count += cluster->instances[cluster->count].port != 0;
	}
	cluster->existing = cluster->count;
	cluster->standby = td_instance_find(cluster->home, TD_STANDBY_NAME);
}

/* The instances share this machine's memory and processors. */
static char *
settings_for(int nodes, bool is_node)
{
	long memory_mb = sysconf(_SC_PHYS_PAGES) / 1024 * sysconf(_SC_PAGESIZE) / 1024;
	long buffers_mb = memory_mb / 4 / (nodes + 1);
	long processors = sysconf(_SC_NPROCESSORS_ONLN);
	long workers = is_node ? (processors + nodes - 1) / nodes : processors;
	int connections = PE_CONNECTIONS * (nodes < 9 ? nodes + 1 : 10) + 10;
	char *common = td_pool_printf("shared_buffers = %ldMB\n"
								  "max_wal_size = 4GB\n"
								  "max_worker_processes = %ld\n"
								  "max_parallel_workers = %ld\n",
								  buffers_mb < 32	  ? 32
								  : buffers_mb > 1024 ? 1024
													  : buffers_mb,
								  2 * workers + 16, 2 * workers + 8);

	if (!is_node)
		return td_pool_printf("%smax_connections = %d\n", common, PE_CONNECTIONS);
	return td_pool_printf("%smax_connections = %d\n"
						  "max_prepared_transactions = %d\n"
						  "tdext.amp_workers = %ld\n",
						  common, connections, 2 * PE_CONNECTIONS, workers);
}

static void
make_instance(Cluster *cluster, TdInstance instance, int port)
{
	bool is_node = cluster->count > 0;

	if (port > MAX_PORT)
		td_fail("%s would need port %d", instance.name, port);
	if (access(instance.data, F_OK) == 0)
		td_fail("\"%s\" exists already", instance.data);
	instance.port = port;
	cluster->instances[cluster->count++] = instance;
	td_instance_create(&instance, cluster->locale, settings_for(cluster->nodes_wanted, is_node));
	if (!td_instance_start(&instance))
		td_fail("could not start %s on port %d", instance.name, port);
	td_instance_connect(&instance, "postgres");
	td_server_run("CREATE DATABASE " TD_CLUSTER_DATABASE);
	td_instance_connect(&instance, TD_CLUSTER_DATABASE);
	td_server_run("CREATE EXTENSION tdext");
	if (!is_node)
		return;

	char *secret = PQencryptPasswordConn(td_server, td_instance_password(cluster->home),
										 TD_NODE_ROLE, "scram-sha-256");

	if (secret == NULL)
		td_fail("could not hash the password: %s", PQerrorMessage(td_server));
	td_server_run(td_pool_printf("CREATE ROLE " TD_NODE_ROLE " LOGIN PASSWORD %s;"
								 "GRANT EXECUTE ON FUNCTION tdext.node_call TO " TD_NODE_ROLE,
								 td_pool_quote(secret, '\'')));
	PQfreemem(secret);
}

/* Once the commit is sent they may be part of the cluster, and must not be removed. */
static void
join_new_nodes(Cluster *cluster)
{
	td_instance_connect(&cluster->instances[0], TD_CLUSTER_DATABASE);
	td_server_run("BEGIN");
	for (int i = cluster->existing > 0 ? cluster->existing : 1; i < cluster->count; i++)
	{
		const TdInstance *node = &cluster->instances[i];

		PQclear(td_server_query(
			"SELECT tdext.add_node($1, $2, $3)", 3,
			(const char *[]){node->name, td_instance_conninfo(node), cluster->clique}));
	}
	cluster->existing = cluster->count;
	td_server_run("COMMIT");
}

static int
create(Cluster *cluster)
{
	int port = cluster->port ? cluster->port : 5432;

	make_instance(cluster, td_instance_find(cluster->home, "pe"), port);
	for (int number = 1; number <= cluster->nodes_wanted; number++)
		make_instance(cluster, find_node(cluster, number), port + number);
	join_new_nodes(cluster);
	printf("The cluster is running, with %d node%s.  Connect with:\n\n"
		   "    psql -h %s -p %d " TD_CLUSTER_DATABASE "\n",
		   cluster->nodes_wanted, cluster->nodes_wanted == 1 ? "" : "s", cluster->home, port);
	return 0;
}

static const TdInstance *
running_pe(const Cluster *cluster)
{
	if (!td_instance_is_running(&cluster->instances[0]))
		td_fail("the PE is not running; run tdext cluster start first");
	return &cluster->instances[0];
}

static void
prepare_for_node(Cluster *cluster)
{
	td_instance_connect(running_pe(cluster), TD_CLUSTER_DATABASE);
	cluster->locale = td_server_value(
		"SELECT datcollate FROM pg_catalog.pg_database WHERE datname = $1", TD_CLUSTER_DATABASE);
	cluster->nodes_wanted = cluster->count;
}

static int
add_node(Cluster *cluster)
{
	find_instances(cluster);

	const TdInstance *last = &cluster->instances[cluster->count - 1];
	int number = cluster->count > 1 ? (int) strtol(last->name + strlen("node"), NULL, 10) + 1 : 1;

	if (number > MAX_NODES)
		td_fail("a cluster has at most %d nodes", MAX_NODES);
	prepare_for_node(cluster);
	make_instance(cluster, find_node(cluster, number),
				  cluster->port ? cluster->port : last->port + 1);
	join_new_nodes(cluster);
	printf("node%d is running on port %d.  New tables go to map %s; no table has moved.\n", number,
		   cluster->instances[cluster->count - 1].port,
		   td_server_value("SELECT tdext.default_map()", NULL));
	return 0;
}

static int
rebuild_node(Cluster *cluster)
{
	find_instances(cluster);
	prepare_for_node(cluster);

	const char *number = td_server_value(
		"SELECT substring(name FROM '^node(\\d{1,3})$') FROM tdext.nodes WHERE name = $1",
		cluster->node);

	if (number == NULL)
		td_fail("the cluster has no node \"%s\"", cluster->node);

	TdInstance node = td_instance_find(cluster->home, cluster->node);

	if (rmdir(node.data) != 0 && errno != ENOENT)
		td_fail("\"%s\" is not empty; stop the node and move that away first", node.data);
	make_instance(cluster, node,
				  cluster->port ? cluster->port
								: cluster->instances[0].port + (int) strtol(number, NULL, 10));
	td_instance_connect(&cluster->instances[0], TD_CLUSTER_DATABASE);
	cluster->existing = cluster->count;
	PQclear(td_server_query(
		"SELECT tdext.rebuild_node($1, $2)", 2,
		(const char *[]){node.name,
						 td_instance_conninfo(&cluster->instances[cluster->count - 1])}));
	printf("%s is catching up; tdext cluster status shows how far it is.\n", node.name);
	return 0;
}

static void
create_standby(void *argument)
{
	Cluster *cluster = argument;

	td_standby_create(&cluster->instances[0], &cluster->standby);
}

static int
add_standby(Cluster *cluster)
{
	find_instances(cluster);

	const TdInstance *pe = running_pe(cluster);

	if (access(cluster->standby.data, F_OK) == 0)
		td_fail("\"%s\" exists already", cluster->standby.data);
	cluster->standby.port = cluster->port ? cluster->port : pe->port - 1;

	TdFailure failure = td_failure_catch(create_standby, cluster);

	if (failure.severity != 0)
	{
		td_standby_drop(pe, &cluster->standby);
		td_fail_with(failure.severity, "%s", failure.message);
	}
	printf("The standby is running on port %d.  Commits now wait for it.\n", cluster->standby.port);
	return 0;
}

static int
drop_standby(Cluster *cluster)
{
	find_instances(cluster);
	td_standby_drop(running_pe(cluster), &cluster->standby);
	return 0;
}

/* The PE's directory may be lost, so nothing is read from it. */
static int
promote(Cluster *cluster)
{
	TdInstance pe = {cluster->home, "pe", td_pool_printf("%s/pe", cluster->home)};
	TdInstance standby = td_instance_find(cluster->home, TD_STANDBY_NAME);

	if (standby.port == 0)
		td_fail("\"%s\" holds no standby", cluster->home);

	const char *retired = td_standby_promote(&pe, &standby);

	printf("The standby is now the PE, on its port, and has no standby of its own.\n");
	if (retired != NULL)
		printf("The old PE is in %s, which can be deleted.\n", retired);
	return 0;
}

/* The PE starts last and stops first, so that no client meets a missing node. */
static int
start(Cluster *cluster)
{
	bool all = true;

	find_instances(cluster);
	if (cluster->standby.port != 0)
		all = td_instance_start(&cluster->standby);
	for (int i = cluster->count - 1; i >= 0; i--)
		all &= td_instance_start(&cluster->instances[i]);
	return all ? 0 : TD_EXIT_FATAL;
}

static int
stop(Cluster *cluster)
{
	bool all = true;

	find_instances(cluster);
	for (int i = 0; i < cluster->count; i++)
		all &= td_instance_stop(&cluster->instances[i]);
	if (cluster->standby.port != 0)
		all &= td_instance_stop(&cluster->standby);
	return all ? 0 : TD_EXIT_FATAL;
}

static int
status(Cluster *cluster)
{
	find_instances(cluster);
	return td_status_print(cluster->instances, cluster->count, &cluster->standby) ? 0
																				  : EXIT_NOT_ALL_UP;
}

typedef struct Command
{
	const char *name;
	const char *options; /* the letters of those that it takes */
	int (*run)(Cluster *cluster);
} Command;

static const Command commands[] = {{"create", "npl", create},
								   {"add-node", "pc", add_node},
								   {"rebuild-node", "p", rebuild_node},
								   {"add-standby", "p", add_standby},
								   {"drop-standby", "", drop_standby},
								   {"promote", "", promote},
								   {"start", "", start},
								   {"stop", "", stop},
								   {"status", "", status}};

static int
number_option(const char *name, int most)
{
	char *end;
	long value = strtol(optarg, &end, 10);

	if (*end != '\0' || value < 1 || value > most)
		td_fail("--%s takes a number from 1 to %d", name, most);
	return (int) value;
}

/* pg_ctl hands the path to a shell, and libpq splits hosts at commas. */
static const char *
resolve_home(const char *path, bool make)
{
	char home[PATH_MAX];

	if (strpbrk(path, "\"$`\\,\n") != NULL)
		td_fail("a cluster's directory cannot have any of \" $ ` \\ , in its path");
	if ((make && mkdir(path, 0700) != 0 && errno != EEXIST) || realpath(path, home) == NULL)
		td_fail("could not use \"%s\": %s", path, strerror(errno));
	if (strlen(home) > MAX_HOME_BYTES)
		td_fail("\"%s\" is longer than the %d bytes that sockets allow", home, MAX_HOME_BYTES);
	return td_pool_printf("%s", home);
}

static const Command *
parse_arguments(int argc, char **argv, Cluster *cluster)
{
	static const struct option options[] = {
		{"nodes", required_argument, NULL, 'n'},  {"port", required_argument, NULL, 'p'},
		{"locale", required_argument, NULL, 'l'}, {"clique", required_argument, NULL, 'c'},
		{"help", no_argument, NULL, 'H'},		  {NULL, 0, NULL, 0}};
	const Command *command = NULL;

	for (int i = 0; argc > 1 && i < TD_COUNT(commands); i++)
		if (strcmp(argv[1], commands[i].name) == 0)
			command = &commands[i];
	for (int letter; (letter = getopt_long(argc, argv, "n:p:", options, NULL)) != -1;)
	{
		if (letter == 'H')
		{
			fputs(help, stdout);
			exit(0);
		}
		if (command == NULL || strchr(command->options, letter) == NULL)
			td_fail("wrong option; try tdext cluster --help");
		if (letter == 'n')
			cluster->nodes_wanted = number_option("nodes", MAX_NODES);
		else if (letter == 'p')
			cluster->port = number_option("port", MAX_PORT);
		else if (letter == 'c')
			cluster->clique = optarg;
		else
			cluster->locale = optarg;
	}
	if (command == NULL || argc - optind != (command->run == rebuild_node ? 3 : 2))
		td_fail("wrong arguments; try tdext cluster --help");
	if (geteuid() == 0)
		td_fail("PostgreSQL does not run as root; run tdext cluster as another user");
	cluster->node = argv[optind + 2];
	cluster->home = resolve_home(argv[optind + 1], command->run == create);
	return command;
}

typedef struct Job
{
	const Command *command;
	Cluster cluster;
	int exit_code;
} Job;

static void
run_job(void *argument)
{
	Job *job = argument;

	job->exit_code = job->command->run(&job->cluster);
}

int
td_cluster_run(int argc, char **argv)
{
	Job job = {.cluster = {.nodes_wanted = 2, .locale = "C.UTF-8"}};

	job.command = parse_arguments(argc, argv, &job.cluster);
	td_instance_clear_environment();

	TdFailure failure = td_failure_catch(run_job, &job);

	if (failure.severity == 0)
		return job.exit_code;
	td_server_logoff();
	for (int i = job.cluster.existing; i < job.cluster.count; i++)
		td_instance_remove(&job.cluster.instances[i]);
	td_fail_with(failure.severity, "%s", failure.message);
}
