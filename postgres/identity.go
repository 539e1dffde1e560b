package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"
)

// An identity tells a database from any other, even from a copy of it.
type identity struct {
	server   int64 // see serverSQL
	database string
}

const identityKey = "weir.identity"

func (id *identity) read() *statement {
	return query(`select `+serverSQL+`, current_database()::text`).into(&id.server, &id.database)
}

// checkDatabase refuses a user's transaction that is somewhere else, as no worker would see its tasks.
// theirs is what is known of it, and is read again with send unless it is the store's.
func (s *Store) checkDatabase(ctx context.Context, theirs *identity, send sender) error {
	ours := s.identity.Load()
	if *ours == *theirs {
		return nil
	}
	if err := send(ctx, theirs.read()); err != nil {
		return err
	}
	if *ours != *theirs { // perhaps the server has restarted, or is no longer the primary
		ours = new(identity)
		err := s.borrow(ctx, forWork, func(conn *pgx.Conn) (bool, error) {
			return true, s.commit(ctx, conn, requireWritable(), ours.read())
		})
		if err != nil {
			return err
		}
		s.identity.Store(ours)
	}
	switch {
	case ours.server != theirs.server:
		return errors.New("postgres: the transaction is on another server than the store")
	case ours.database != theirs.database:
		return fmt.Errorf("postgres: the transaction is in the database %q, but the store is in %q", theirs.database, ours.database)
	}
	return nil
}
