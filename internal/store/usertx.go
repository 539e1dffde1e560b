package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/weirqueue/weir/internal/task"
)

// A DriverTx is what a store makes of a transaction that the user began with a database driver.
type DriverTx interface {
	BaseTx

	// Latest reads what has been committed, even since the transaction began. It may also see the transaction's own writes.
	Latest() QueueReader

	// Mark returns a number that tells this transaction from any other. It is
	// zero in a store where no task can start until the transaction has ended.
	Mark(ctx context.Context) (int64, error)
}

// A UserTx is a [DriverTx] that knows which store and which transaction it was made from.
type UserTx interface {
	DriverTx
	task.Transaction
}

type userTx struct {
	DriverTx
	location string
	driverTx any
}

// NewUserTx labels what the store at location has made of a driver's transaction.
func NewUserTx(location string, base DriverTx, driverTx any) UserTx {
	return &userTx{DriverTx: base, location: location, driverTx: driverTx}
}

func (u *userTx) Origin() (location string, driverTx any) { return u.location, u.driverTx }

// CheckUserTx returns tx for use on s. It refuses one that would write to another store.
func CheckUserTx(s Store, tx task.Transaction) (UserTx, error) {
	base, ok := tx.(UserTx)
	if !ok {
		return nil, errors.New("the transaction must come from the Tx method of the queue's store")
	}
	if location, _ := tx.Origin(); location != s.Location() {
		return nil, fmt.Errorf("the transaction is for another store (%s): use the Tx method of this queue's store (%s)", location, s.Location())
	}
	return base, nil
}
