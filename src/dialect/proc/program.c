/*
 * Builds a program: its instructions, blocks and variables.
 */
#include "postgres.h"

#include "src/dialect/names.h"
#include "src/dialect/proc/program.h"

TdProgram *
td_program_create(void)
{
	TdProgram *program = palloc0(sizeof(TdProgram));

	program->root = td_program_open_block(program, NULL);
	return program;
}

TdInstruction *
td_program_add(TdProgram *program, TdOperation operation)
{
	TdInstruction *instruction = palloc0(sizeof(TdInstruction));

	instruction->operation = operation;
	instruction->block = program->current;
	program->instructions = lappend(program->instructions, instruction);
	return instruction;
}

void
td_program_add_jump(TdProgram *program, TdLabel *label)
{
	td_program_add(program, TD_OP_JUMP)->jump = label;
}

void
td_program_place(const TdProgram *program, TdLabel *label)
{
	label->address = list_length(program->instructions) + 1;
}

TdBlock *
td_program_open_block(TdProgram *program, const char *label)
{
	TdBlock *block = palloc0(sizeof(TdBlock));

	block->parent = program->current;
	block->label = label;
	program->current = block;
	return block;
}

void
td_program_close_block(TdProgram *program)
{
	td_program_place(program, &program->current->end);
	program->current = program->current->parent;
}

TdVariable *
td_program_declare(TdProgram *program, TdBlock *block, TdVariableKind kind, const char *name,
				   const char *sql)
{
	TdVariable *variable = palloc0(sizeof(TdVariable));

	variable->kind = kind;
	variable->name = name;
	variable->sql = sql;
	block->variables = lappend(block->variables, variable);
	if (!sql && kind != TD_VARIABLE_CONDITION)
	{
		program->variables = lappend(program->variables, variable);

		char *unique = td_name_fold(psprintf("v%d %s", list_length(program->variables), name));

		unique[0] = 'V';
		variable->sql = td_name_quote(unique);
	}
	return variable;
}

TdVariable *
td_program_find(const TdBlock *block, TdVariableKind kind, const char *label, const char *name)
{
	ListCell *cell;

	for (; block; block = block->parent)
	{
		if (label && (!block->label || strcmp(block->label, label) != 0))
			continue;
		foreach(cell, block->variables)
		{
			TdVariable *variable = lfirst(cell);

			if (variable->kind == kind && strcmp(variable->name, name) == 0)
				return variable;
		}
	}
	return NULL;
}
