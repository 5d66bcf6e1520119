/*
 * What the files of the distribution pass share: its state, and flows of rows.
 */
#ifndef TD_PLANNER_DISTRIBUTE_FLOW_H
#define TD_PLANNER_DISTRIBUTE_FLOW_H

#include "src/planner/distribute/distribute.h"
#include "src/planner/distribute/hashing.h"
#include "src/planner/estimate.h"
#include "src/planner/movecost.h"

/* Steps of the new plan that still lack their spool, and what is known of their rows. */
typedef struct TdFlow
{
	List *steps;   /* several only after a union */
	List *columns; /* a Var for each */
	double rows;
	bool on_nodes;
	TdHashing hashing;
	List *scans; /* the TdTableScans whose rows have come here without leaving their node */
} TdFlow;

/* What has become of a spool of the old plan, which keeps its number until the plan is arranged. */
typedef struct TdPlaced
{
	List *fillers; /* steps of the old plan */
	bool done;
	bool on_nodes;
	TdHashing hashing;

	bool whole;	 /* of a join spool: each instance has all rows */
	List *scans; /* of a join spool: those whose rows only meet their own node's instance */

	int rows;	  /* of a scalar spool: the row spool on the PE that has its rows */
	int twins[2]; /* of a scalar spool: its number on the PE, and on the nodes; or 0 */
} TdPlaced;

/* Where the scan of a shell finds its rows. */
typedef struct TdShellScan
{
	const TdTableScan *scan;
	const TdRoute *route;
	List *keys; /* integers: the attributes of the primary index */
} TdShellScan;

typedef struct TdDistribution
{
	TdPlan *plan; /* the new one; its steps are put in order last */
	TdPlaced *placed;
	List *labels;
	List *shell_scans;
	const TdRoute *route; /* for rows that may go anywhere */
	const TdRoute *destination;
	int nodes;
} TdDistribution;

static inline TdPlaced *
td_placed(const TdDistribution *distribution, int spool)
{
	return &distribution->placed[spool - 1];
}

/* flow.c */

/* A Var for the column at a position, with the type of `like`, and its name if that is a Var. */
extern Expr *td_flow_var(Expr *like, int position);

/* The same, for a new column that EXPLAIN shows as its definition. */
extern Expr *td_flow_define(TdDistribution *distribution, Expr *definition, int position);

/* The expression of each TdHashKey. */
extern List *td_flow_key_exprs(const List *keys);

/* An expression over the inputs of a scan or probe, in terms of its outputs, which gain columns. */
extern Node *td_flow_over_outputs(Node *expr, List **outputs);

/* `columns` are any expressions of the right types. */
extern TdFlow *td_flow_open(void *source, const List *columns, bool on_nodes);
extern TdFlow *td_flow_read(TdDistribution *distribution, int spool, bool on_nodes);
extern void td_flow_set_columns(TdFlow *flow, const List *columns);

/* Adds an operator.  The caller sets the columns and the hashing if it changes them. */
extern void td_flow_append(TdFlow *flow, void *operation);
extern void td_flow_project(TdFlow *flow, List *exprs);
extern void td_flow_select(TdFlow *flow, List *quals);

/* Ends the flow's steps in a spool of the old plan, or in a new one, whose number is returned. */
extern void td_flow_fill(TdDistribution *distribution, const TdFlow *flow, int spool);
extern int td_flow_fill_new(TdDistribution *distribution, const TdFlow *flow, void *spool,
							double rows);

/* Spool the rows where they are, and make the flow read them.  A fork is a second reader. */
extern int td_flow_spool(TdDistribution *distribution, TdFlow *flow);
extern TdFlow *td_flow_fork(TdDistribution *distribution, TdFlow *flow);

/* Movements: the flow goes on from the other side.  Gathering leaves one on the PE alone. */
extern void td_flow_gather(TdDistribution *distribution, TdFlow *flow, List *order);
extern void td_flow_duplicate(TdDistribution *distribution, TdFlow *flow);
extern TdExchangeSpool *td_flow_route(TdDistribution *distribution, TdFlow *flow,
									  TdMovement movement, const TdRoute *route, List *columns);

/* By the row hash of any expressions. */
extern TdExchangeSpool *td_flow_redistribute(TdDistribution *distribution, TdFlow *flow,
											 const TdRoute *route, const List *exprs);

/* One flow of several that are at one site. */
extern TdFlow *td_flow_merge(const List *flows);

/* The same for any flows: some are moved to the site of most rows. */
extern TdFlow *td_flow_unite(TdDistribution *distribution, const List *flows);

/* Whether all of its rows are in one instance. */
static inline bool
td_flow_is_whole(const TdDistribution *distribution, const TdFlow *flow)
{
	return !flow->on_nodes || distribution->nodes == 1;
}

/* unportable.c */

/* Conditions of a scan or join that wait for the PE. */
typedef struct TdDeferred
{
	List *quals; /* over the outputs */
	int width;	 /* the outputs that are not only there for them */
} TdDeferred;

/* Takes from *quals those that cannot run on nodes, and adds their columns to *outputs. */
extern TdDeferred td_unportable_defer(List **quals, List **outputs);
extern void td_unportable_resume(TdDistribution *distribution, TdFlow *flow,
								 const TdDeferred *deferred);

/* Whether nodes can hash or sort by these TdHashKeys or TdSortKeys. */
extern bool td_distribute_keys_travel(const List *keys);

/* A copy of the plan with constants for what only the PE knows, such as the time. */
extern TdPlan *td_unportable_settle(const TdPlan *plan, List *params);

/* distribute.c: the flows that fill a spool of the old plan, which may be asked for once. */
extern List *td_distribute_fillers(TdDistribution *distribution, int spool);

/* scan.c: gives each scan of a shell its slices, and the plan its nodes. */
extern bool td_distribute_reads_shell(const TdPlan *plan, Snapshot snapshot);
extern void td_distribute_place_scans(TdDistribution *distribution, const List *steps,
									  const TdDistributeInput *input);
extern TdFlow *td_distribute_scan(TdDistribution *distribution, TdTableScan *scan);

/* What statistics say, if the key comes from one column of a shell that is read in full. */
extern TdSkew td_distribute_skew(const TdDistribution *distribution, Expr *key);

/* join.c */
extern void td_distribute_join(TdDistribution *distribution, TdFlow *flow, TdProbe *probe);
extern void td_distribute_join_filters(TdDistribution *distribution);

/* Joins the flow to `build`, which fills the probe's spool.  Tells `placed`, unless NULL. */
extern void td_distribute_join_flows(TdDistribution *distribution, TdFlow *flow, TdProbe *probe,
									 TdFlow *build, TdPlaced *placed);

/* skew.c: whether statistics show a hot value, which may be NULL, in each of the expressions. */
extern bool td_skew_has_hot_key(const TdDistribution *distribution, const List *keys);

/* For a join whose table is to move: leaves out rows that it can do without, if they are many. */
extern void td_skew_thin_table(TdDistribution *distribution, const TdFlow *flow, TdProbe *probe,
							   TdFlow *build);

/* For a join that reports its table's rows alone: returns false unless it has been made. */
extern bool td_skew_join(TdDistribution *distribution, TdFlow *flow, TdProbe *probe, TdFlow *build,
						 TdMeeting meeting);

/* spools.c: fills a spool of the old plan if that is still to do, and reads it. */
extern TdFlow *td_distribute_read(TdDistribution *distribution, int spool);

/* arrange.c: puts the steps in order, and numbers the spools as they are filled. */
extern void td_distribute_arrange(TdDistribution *distribution);

#endif
