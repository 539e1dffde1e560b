// Package modeltest has only tests. They drive the ledger and each store with
// random steps, and compare the outcome with a small model of Weir's promises.
package modeltest
