/*
 * Mapping command ids in both directions.
 *
 * Every command of the PE gets an id here, even if it never calls, since an outer statement may
 * write for the first time after its triggers have.  The node uses up more ids than the PE, so the
 * map is a list of stretches within which the two differ by a constant.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "src/txn/commands.h"
#include "src/txn/twin.h"

typedef struct Stretch
{
	CommandId pe;
	CommandId local;
} Stretch;

/* NULL until the first write; the first stretch begins at the PE's first command. */
static Stretch *stretches;
static Size count;
static Size capacity;

/* The PE's commands before this one have their ids. */
static uint64 mapped;

/* The last stretch that begins at or before that id, or else the first. */
static const Stretch *
find_stretch(CommandId id, bool is_local)
{
	Size low = 1;
	Size high = count;

	while (low < high)
	{
		Size middle = low + (high - low) / 2;

		if ((is_local ? stretches[middle].local : stretches[middle].pe) <= id)
			low = middle + 1;
		else
			high = middle;
	}
	return &stretches[low - 1];
}

static uint64
to_local(CommandId pe)
{
	const Stretch *stretch = find_stretch(pe, false);

	return (uint64) stretch->local + (pe - stretch->pe);
}

static void
add_stretch(CommandId pe, CommandId local)
{
	if (count == capacity)
		stretches = repalloc_huge(stretches, (capacity *= 2) * sizeof(Stretch));
	stretches[count++] = (Stretch){pe, local};
}

/* No row bears the current id yet, since each call is a statement of its own. */
static CommandId
map(CommandId pe)
{
	if (pe < mapped)
		return (CommandId) to_local(pe);
	if (count == 0 || GetCurrentCommandId(false) > to_local((CommandId) mapped))
		add_stretch((CommandId) mapped, GetCurrentCommandId(false));

	uint64 local = to_local(pe);

	while (GetCurrentCommandId(false) < local)
	{
		CHECK_FOR_INTERRUPTS();
		(void) GetCurrentCommandId(true);
		CommandCounterIncrement();
	}
	mapped = (uint64) pe + 1;
	return (CommandId) local;
}

CommandId
td_commands_for_write(CommandId pe)
{
	if (stretches == NULL)
	{
		capacity = 16;
		stretches = MemoryContextAlloc(TopTransactionContext, capacity * sizeof(Stretch));
	}
	return map(pe);
}

CommandId
td_commands_for_snapshot(CommandId pe)
{
	return stretches == NULL ? pe : map(pe);
}

CommandId
td_twin_pe_command(CommandId local)
{
	if (count == 0 || local == InvalidCommandId)
		return local;

	const Stretch *stretch = find_stretch(local, true);
	uint64 end = stretch + 1 < stretches + count ? stretch[1].pe : mapped;
	uint64 pe = (uint64) stretch->pe + (Max(local, stretch->local) - stretch->local);

	return (CommandId) Min(pe, end - 1);
}

void
td_commands_at_end_of_transaction(void)
{
	stretches = NULL;
	count = mapped = 0;
}
