/*
 * Stands in for the header of PostgreSQL 16 and later; on 15, postgres.h has its contents.
 */
