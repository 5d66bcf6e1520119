/*
 * Nested IF, ELSE and ENDIF in a script.
 */
#ifndef TD_CLI_BRANCHES_H
#define TD_CLI_BRANCHES_H

#include <stdbool.h>

#define TD_BRANCHES_MAX_DEPTH 100

/* All zeros is outside of any IF. */
typedef struct TdBranches
{
	int depth;
	struct
	{
		bool active;
		bool decided; /* no later branch of this IF can be taken */
	} levels[TD_BRANCHES_MAX_DEPTH];
} TdBranches;

/* Are commands to be run here? */
extern bool td_branches_active(const TdBranches *branches);
extern void td_branches_if(TdBranches *branches, bool holds);
extern void td_branches_else(TdBranches *branches, bool holds);
extern void td_branches_end(TdBranches *branches);

#endif
