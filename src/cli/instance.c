/*
 * Makes, starts and stops instances with the server's own programs.
 */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pwd.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/cli/failure.h"
#include "src/cli/instance.h"
#include "src/cli/server.h"

#define PASSWORD_PREFIX "*:*:*:" TD_NODE_ROLE ":"
#define PASSWORD_BYTES 24

void
td_instance_clear_environment(void)
{
	for (char **entry = environ; *entry != NULL;)
		if (strncmp(*entry, "PG", 2) == 0 && strchr(*entry, '=') != NULL)
			unsetenv(td_pool_copy(*entry, strcspn(*entry, "=")));
		else
			entry++;
}

/* The server's programs are installed beside this one. */
static char *
program_path(const char *name)
{
	char self[PATH_MAX];

	if (realpath("/proc/self/exe", self) == NULL)
		td_fail("could not find this program's directory: %s", strerror(errno));
	*strrchr(self, '/') = '\0';
	return td_pool_printf("%s/%s", self, name);
}

/* Runs a program without a shell.  Returns whether it succeeded; *output is all that it printed. */
static bool
run(const char *const *arguments, char **output)
{
	char *path = program_path(arguments[0]);
	FILE *printed = tmpfile();
	posix_spawn_file_actions_t actions;
	TdText text = {0};
	int status = 0;
	pid_t child;

	if (printed == NULL)
		td_fail("could not make a temporary file: %s", strerror(errno));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, fileno(printed), STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, fileno(printed), STDERR_FILENO);
	posix_spawn_file_actions_addclose(&actions, fileno(printed));
	posix_spawn_file_actions_addchdir_np(&actions, "/");

	const char *named[16] = {path};

	for (int i = 1; arguments[i] != NULL; i++)
		named[i] = arguments[i];

	int problem = posix_spawn(&child, path, &actions, NULL, (char *const *) named, environ);

	posix_spawn_file_actions_destroy(&actions);
	if (problem != 0)
		td_fail("could not run \"%s\": %s", path, strerror(problem));
	waitpid(child, &status, 0);
	rewind(printed);
	td_text_add(&text, "");
	for (char line[1024]; fgets(line, sizeof(line), printed) != NULL;)
		td_text_add(&text, line);
	fclose(printed);
	*output = td_pool_take(&text);
	return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

void
td_instance_run(const char *const *arguments)
{
	char *output;

	if (!run(arguments, &output))
		td_fail("%s failed:\n%s", arguments[0], output);
}

TdInstance
td_instance_find(const char *home, const char *name)
{
	TdInstance instance = {home, name, td_pool_printf("%s/%s", home, name)};
	char *output;

	if (access(td_pool_printf("%s/PG_VERSION", instance.data), F_OK) != 0)
		return instance;
	if (!run((const char *[]){"postgres", "-C", "port", "-D", instance.data, NULL}, &output))
		td_fail("could not read the settings of %s:\n%s", name, output);
	instance.port = (int) strtol(output, NULL, 10);
	return instance;
}

static const char *
os_user(void)
{
	const struct passwd *entry = getpwuid(geteuid());

	if (entry == NULL)
		td_fail("user id %d has no name", (int) geteuid());
	return td_pool_printf("%s", entry->pw_name);
}

static void
write_file(const char *path, int flags, const char *text)
{
	int file = open(path, O_WRONLY | O_CREAT | flags, 0600);
	ssize_t length = (ssize_t) strlen(text);

	if (file < 0 || write(file, text, length) != length || fsync(file) != 0 || close(file) != 0)
		td_fail("could not write \"%s\": %s", path, strerror(errno));
}

void
td_instance_append(const char *path, const char *text)
{
	write_file(path, O_APPEND, text);
}

void
td_instance_create(const TdInstance *instance, const char *locale, const char *settings)
{
	td_instance_run((const char *[]){"initdb", "-D", instance->data, "-E", "UTF8", "--locale",
									 locale, "-A", "peer", "--no-instructions", NULL});
	write_file(td_pool_printf("%s/postgresql.conf", instance->data), O_APPEND,
			   td_pool_printf("shared_preload_libraries = 'tdext'\n"
							  "listen_addresses = '127.0.0.1'\n"
							  "port = %d\n"
							  "unix_socket_directories = %s\n"
							  "%s",
							  instance->port,
							  td_pool_quote(td_pool_quote(instance->home, '"'), '\''), settings));
	write_file(td_pool_printf("%s/pg_hba.conf", instance->data), O_TRUNC,
			   td_pool_printf("local  all,replication  %s  peer\n"
							  "local  all,replication  all  scram-sha-256\n"
							  "host   all,replication  all  127.0.0.1/32  scram-sha-256\n",
							  td_pool_quote(os_user(), '"')));
}

static int
remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	remove(path);
	return 0;
}

void
td_instance_remove(const TdInstance *instance)
{
	if (td_instance_stop(instance))
		nftw(instance->data, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

bool
td_instance_is_running(const TdInstance *instance)
{
	char *output;

	return run((const char *[]){"pg_ctl", "status", "-D", instance->data, NULL}, &output);
}

/* The lines from the last start on say what went wrong. */
static void
print_log_end(const char *path)
{
	FILE *log = fopen(path, "r");
	char line[1024];

	if (log == NULL)
		return;
	if (fseek(log, -(long) sizeof(line), SEEK_END) == 0 && fgets(line, sizeof(line), log) == NULL)
		clearerr(log);
	while (fgets(line, sizeof(line), log) != NULL)
		fprintf(stderr, "  %s", line);
	fclose(log);
}

bool
td_instance_start(const TdInstance *instance)
{
	char *log = td_pool_printf("%s.log", instance->data);
	char *output;

	if (td_instance_is_running(instance) ||
		run((const char *[]){"pg_ctl", "start", "-t", "3600", "-D", instance->data, "-l", log,
							 NULL},
			&output))
		return true;
	fprintf(stderr, "tdext: %s did not start; %s ends:\n", instance->name, log);
	print_log_end(log);
	return false;
}

bool
td_instance_stop(const TdInstance *instance)
{
	char *output;

	if (!td_instance_is_running(instance) ||
		run((const char *[]){"pg_ctl", "stop", "-m", "fast", "-D", instance->data, NULL}, &output))
		return true;
	fprintf(stderr, "tdext: %s did not stop:\n%s", instance->name, output);
	return false;
}

/* Its lock file names the postmaster on the first line, and the port on the fourth. */
void
td_instance_kill(const TdInstance *instance)
{
	char *output;

	if (!td_instance_is_running(instance) ||
		run((const char *[]){"pg_ctl", "stop", "-m", "immediate", "-t", "10", "-D", instance->data,
							 NULL},
			&output))
		return;

	FILE *lock = fopen(td_pool_printf("%s/postmaster.pid", instance->data), "r");
	char line[PATH_MAX];
	long numbers[4] = {0};

	if (lock == NULL)
		return;
	for (int i = 0; i < TD_COUNT(numbers) && fgets(line, sizeof(line), lock) != NULL; i++)
		numbers[i] = strtol(line, NULL, 10);
	fclose(lock);
	if (numbers[0] <= 1 || (kill((pid_t) numbers[0], SIGKILL) != 0 && errno != ESRCH))
		td_fail("%s did not stop:\n%s", instance->name, output);

	/* It would count for as long as nobody has reaped the process. */
	unlink(td_pool_printf("%s/.s.PGSQL.%ld.lock", instance->home, numbers[3]));
}

void
td_instance_connect(const TdInstance *instance, const char *database)
{
	td_server_logoff();
	td_server_options.host = instance->home;
	td_server_options.port = td_pool_printf("%d", instance->port);
	td_server_options.user = os_user();
	td_server_options.database = database;
	setenv("PGCONNECT_TIMEOUT", "10", true);
	td_server_connect();
	unsetenv("PGCONNECT_TIMEOUT");
}

static char *
password_file(const char *home)
{
	return td_pool_printf("%s/pgpass", home);
}

char *
td_instance_password(const char *home)
{
	char *path = password_file(home);
	char *password = td_pool_alloc(2 * PASSWORD_BYTES + 1);

	if (access(path, F_OK) != 0)
	{
		unsigned char random[PASSWORD_BYTES];

		if (getrandom(random, sizeof(random), 0) != sizeof(random))
			td_fail("could not make a password: %s", strerror(errno));
		for (size_t i = 0; i < sizeof(random); i++)
			snprintf(password + 2 * i, 3, "%02x", random[i]);
		write_file(path, O_EXCL, td_pool_printf(PASSWORD_PREFIX "%s\n", password));
		return password;
	}

	FILE *file = fopen(path, "r");
	bool found = file != NULL && fscanf(file, PASSWORD_PREFIX "%48s", password) == 1;

	if (file != NULL)
		fclose(file);
	if (!found)
		td_fail("\"%s\" does not begin with the password of " TD_NODE_ROLE, path);
	return password;
}

static void
add_option(TdText *conninfo, const char *key, const char *value)
{
	td_text_printf(conninfo, " %s='", key);
	for (; *value != '\0'; value++)
		td_text_printf(conninfo, *value == '\'' ? "\\%c" : "%c", *value);
	td_text_add(conninfo, "'");
}

char *
td_instance_conninfo(const TdInstance *instance)
{
	TdText conninfo = {0};

	td_text_printf(&conninfo, "dbname=" TD_CLUSTER_DATABASE " user=" TD_NODE_ROLE " port=%d",
				   instance->port);
	add_option(&conninfo, "host", instance->home);
	add_option(&conninfo, "passfile", password_file(instance->home));
	return td_pool_take(&conninfo);
}
