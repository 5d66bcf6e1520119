/*
 * Nested IF, ELSE and ENDIF in a script.
 */
#include "src/cli/branches.h"
#include "src/cli/failure.h"

bool
td_branches_active(const TdBranches *branches)
{
	return branches->depth == 0 || branches->levels[branches->depth - 1].active;
}

void
td_branches_if(TdBranches *branches, bool holds)
{
	if (branches->depth == TD_BRANCHES_MAX_DEPTH)
		td_fail("IF can nest at most %d deep", TD_BRANCHES_MAX_DEPTH);
	branches->levels[branches->depth].decided = !td_branches_active(branches);
	branches->depth++;
	td_branches_else(branches, holds);
}

void
td_branches_else(TdBranches *branches, bool holds)
{
	int level = branches->depth - 1;

	if (level < 0)
		td_fail("ELSE has no IF");
	branches->levels[level].active = holds && !branches->levels[level].decided;
	branches->levels[level].decided |= holds;
}

void
td_branches_end(TdBranches *branches)
{
	if (branches->depth == 0)
		td_fail("ENDIF has no IF");
	branches->depth--;
}
