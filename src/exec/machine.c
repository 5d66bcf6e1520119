/*
 * How much memory the server has to work with.
 */
#include "postgres.h"

#include <unistd.h>

#include "storage/fd.h"

#include "src/exec/machine.h"

/* A missing file, or one that says "max", sets no limit. */
static size_t
read_limit(const char *path)
{
	FILE *file = AllocateFile(path, "r");
	char line[32];
	size_t limit = 0;

	if (file != NULL)
	{
		if (fgets(line, sizeof(line), file) != NULL)
			limit = strtoull(line, NULL, 10);
		FreeFile(file);
	}
	return limit > 0 ? limit : SIZE_MAX;
}

/* The least limit from a group up to the root, which is all that a container may be shown. */
static size_t
least_limit(const char *mount, char *group, const char *name)
{
	size_t least = SIZE_MAX;

	for (char *end = group + strcspn(group, "\n"); end != NULL; end = strrchr(group, '/'))
	{
		char path[MAXPGPATH];

		*end = '\0';
		snprintf(path, sizeof(path), "%s%s/%s", mount, group, name);

		size_t limit = read_limit(path);

		least = Min(least, limit);
	}
	return least;
}

/* A line is "number:controllers:group", and names no controllers in version 2. */
static size_t
limit_of_membership(char *line)
{
	const char *const old_marker = ":memory:";
	char *old = strstr(line, old_marker);

	if (old != NULL)
		return least_limit("/sys/fs/cgroup/memory", old + strlen(old_marker),
						   "memory.limit_in_bytes");
	if (strncmp(line, "0::", 3) == 0)
		return least_limit("/sys/fs/cgroup", line + 3, "memory.max");
	return SIZE_MAX;
}

size_t
td_machine_memory(void)
{
	size_t memory = (size_t) sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	FILE *file = AllocateFile("/proc/self/cgroup", "r");
	char line[MAXPGPATH];

	if (file == NULL)
		return memory;
	while (fgets(line, sizeof(line), file) != NULL)
	{
		size_t limit = limit_of_membership(line);

		memory = Min(memory, limit);
	}
	FreeFile(file);
	return memory;
}
