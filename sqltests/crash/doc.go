// Package crash tests that failures and crashes lose no acknowledged write and tear none.
package crash
