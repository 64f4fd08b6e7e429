// Package bench measures Lancegate beside its peers, in one run on one machine. Run it with `make bench`.
package bench
