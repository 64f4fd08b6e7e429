// Package crash tests that failures, crashes and kills lose no acknowledged write and tear none.
package crash
