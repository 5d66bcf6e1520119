/*
 * The COPY FROM statement.  Whatever is not plainly allowed goes to core, which then refuses it in
 * its own words.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "utils/acl.h"
#include "utils/portal.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "src/compat/load.h"
#include "src/catalog/catalog.h"
#include "src/commands/load_copy.h"
#include "src/commands/load_parallel.h"

/* What a row of binary input is taken to measure, in judging whether there are few. */
#define BINARY_FIELD_SIZE 8

static bool
may_read_source(const CopyStmt *statement)
{
	return statement->filename == NULL ||
		   has_privs_of_role(GetUserId(), statement->is_program ? ROLE_PG_EXECUTE_SERVER_PROGRAM
																: ROLE_PG_READ_SERVER_FILES);
}

/* The rows that a foreign key is checked on go to the delta, unfrozen. */
static bool
may_freeze(Relation rel)
{
	InvalidateCatalogSnapshot();
	return (rel->trigdesc == NULL || !rel->trigdesc->trig_insert_after_row) &&
		   ThereAreNoPriorRegisteredSnapshots() && ThereAreNoReadyPortals() &&
		   td_compat_storage_is_new(rel, GetCurrentSubTransactionId());
}

static bool
has_generated_columns(Relation rel)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
		if (TupleDescAttr(RelationGetDescr(rel), i)->attgenerated)
			return true;
	return false;
}

static bool
may_load(Relation rel, const CopyStmt *statement)
{
	return rel->rd_rel->relkind == RELKIND_RELATION && td_load_possible(rel) &&
		   (!XactReadOnly || rel->rd_islocaltemp) &&
		   check_enable_rls(RelationGetRelid(rel), InvalidOid, true) != RLS_ENABLED &&
		   (statement->whereClause == NULL || !has_generated_columns(rel));
}

static Node *
transform_filter(ParseState *pstate, ParseNamespaceItem *item, const Node *clause)
{
	addNSItemToQuery(pstate, item, false, true, true);

	Node *filter = transformExpr(pstate, copyObjectImpl(clause), EXPR_KIND_COPY_WHERE);

	filter = coerce_to_boolean(pstate, filter, "WHERE");
	assign_expr_collations(pstate, filter);
	return (Node *) make_ands_implicit(expression_planner((Expr *) filter));
}

/* The expressions that COPY itself evaluates for a row. */
static List *
row_expressions(CopyFromState copy)
{
	List *expressions = list_make1(copy->whereClause);

	for (int i = 0; i < copy->num_defaults; i++)
		expressions = lappend(expressions, td_compat_copy_default(copy, i)->expr);
	return expressions;
}

static bool
has_few_rows(const TdCopyInput *input)
{
	CopyFromState copy = input->copy;
	uint64 rows = td_input_count_newlines(input->stream);

	if (copy->opts.binary)
		rows = input->bytes_read /
			   (BINARY_FIELD_SIZE * (list_length(copy->attnumlist) + UINT64CONST(1)));
	else if (copy->opts.header_line && rows > 0)
		rows--;
	return input->at_end && rows < (uint64) td_load_min_rows;
}

static bool
suits_loader(TdCopyInput *input)
{
	CopyFromState copy = input->copy;

	if ((copy->opts.freeze && !may_freeze(copy->rel)) ||
		(copy->volatile_defexprs && td_compat_copy_marks_defaults(copy)) ||
		td_load_may_read_tables((Node *) row_expressions(copy)))
		return false;
	td_input_fill(input);
	return !has_few_rows(input);
}

static uint64
load_input(ParseState *pstate, const CopyStmt *statement, TdCopyInput *input)
{
	TdCopyParser parser;

	td_parse_begin(&parser, pstate, input);

	/* The header and the first row teach core the line ending. */
	bool more = td_parse_row(&parser);

	td_parse_accelerate(&parser);

	bool parallel = parser.splits_lines && td_copy_is_parallel_safe(input->copy) &&
					td_load_expression_is_parallel_safe((Node *) row_expressions(input->copy));

	while (more)
	{
		td_parse_report_progress(parser.rows, parser.excluded);
		if (parallel && td_copy_deserves_workers(input))
			more = td_copy_in_parallel(&parser, statement);
		else
			more = td_parse_row(&parser);
	}
	td_input_drain(input);
	td_parse_report_progress(parser.rows, parser.excluded);
	parser.rows -= td_load_finish(parser.load);
	td_parse_end(&parser);
	td_compat_copy_report_skipped(input->copy);
	return parser.rows;
}

static uint64
run_copy(ParseState *pstate, const CopyStmt *statement, CopyFromState copy)
{
	TdCopyInput input;
	volatile uint64 rows = 0;

	td_input_take_over(&input, copy);
	PG_TRY();
	{
		rows = suits_loader(&input) ? load_input(pstate, statement, &input) : CopyFrom(copy);
		td_input_drain(&input);
	}
	PG_FINALLY();
	{
		td_input_release(&input);
	}
	PG_END_TRY();
	return rows;
}

bool
td_copy_try(const CopyStmt *statement, const char *text, uint64 *rows)
{
	if (!statement->is_from || statement->relation == NULL || RecoveryInProgress() ||
		!td_catalog_present() || !may_read_source(statement))
		return false;

	Relation rel = table_openrv(statement->relation, RowExclusiveLock);

	if (!may_load(rel, statement))
	{
		table_close(rel, NoLock);
		return false;
	}

	ParseState *pstate = make_parsestate(NULL);

	pstate->p_sourcetext = text;

	ParseNamespaceItem *item =
		addRangeTableEntryForRelation(pstate, rel, RowExclusiveLock, NULL, false, false);
	Node *filter =
		statement->whereClause ? transform_filter(pstate, item, statement->whereClause) : NULL;

	td_parse_check_rights(pstate, item, rel, statement->attlist);

	CopyFromState copy =
		BeginCopyFrom(pstate, rel, filter, statement->filename, statement->is_program, NULL,
					  statement->attlist, statement->options);

	*rows = run_copy(pstate, statement, copy);
	EndCopyFrom(copy);
	free_parsestate(pstate);
	table_close(rel, NoLock);
	CommandCounterIncrement();
	return true;
}
