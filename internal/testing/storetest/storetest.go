// Package storetest checks a store against the contract in package store, and measures it.
package storetest

import (
	"testing"

	"github.com/weirqueue/weir/internal/store"
)

// A Harness makes the stores under test. The suite closes them.
type Harness struct {
	// New opens a store on a new, empty database.
	New func(t testing.TB) store.Store
	// Reopen opens another store on the database of s, which New made, as another process would.
	Reopen func(t testing.TB, s store.Store) store.Store
	// Begin starts a user's transaction on the database of s.
	Begin func(t testing.TB, s store.Store) UserTx
}

// A UserTx is a user's open transaction. Rollback may be called after it has ended.
type UserTx struct {
	store.UserTx
	Commit, Rollback func() error
}

// A check is one test, given a new store.
type check struct {
	name string
	run  func(*fixture)
}

// Run runs the conformance suite, its tests in parallel.
func Run(t *testing.T, h Harness) {
	for topic, checks := range map[string][]check{
		"Tasks": taskChecks, "Changes": changeChecks, "Claims": claimChecks, "Scan": scanChecks,
		"Counts": countChecks, "Keys": keyChecks, "Waiting": waitingChecks, "Docs": docChecks,
		"Workers": workerChecks, "Transactions": transactionChecks, "UserTxs": userTxChecks, "Watch": watchChecks,
		"Logs": logChecks, "Values": valueChecks,
	} {
		t.Run(topic, func(t *testing.T) {
			t.Parallel()
			for _, c := range checks {
				t.Run(c.name, func(t *testing.T) {
					t.Parallel()
					c.run(newFixture(t, h))
				})
			}
		})
	}
}
