package sqlite

import (
	"context"
	"database/sql"
)

// A guestDB is a database over database/sql, for the length of one call.
type guestDB struct {
	ctx     context.Context
	tx      *sql.Tx
	changes int64
}

func (db *guestDB) prepare(sql string) (statement, error) { return &guestStmt{db: db, sql: sql}, nil }

func (db *guestDB) Changes() int64 { return db.changes }

// A guestStmt is a statement that is used once. Its parameters are bound in order.
type guestStmt struct {
	db   *guestDB
	sql  string
	args []any
	rows *sql.Rows
	row  []any
	err  error
}

func (s *guestStmt) BindInt64(_ int, v int64) error { return s.bind(v) }
func (s *guestStmt) BindText(_ int, v string) error { return s.bind(v) }

func (s *guestStmt) BindBlob(_ int, v []byte) error {
	if v == nil {
		return s.bind(nil)
	}
	return s.bind(v)
}

func (s *guestStmt) bind(v any) error {
	s.args = append(s.args, v)
	return nil
}

func (s *guestStmt) ClearBindings() error { return nil }

func (s *guestStmt) Exec() error {
	result, err := s.db.tx.ExecContext(s.db.ctx, s.sql, s.args...)
	if err == nil {
		s.db.changes, err = result.RowsAffected()
	}
	return err
}

func (s *guestStmt) Step() bool {
	if s.rows == nil {
		//nolint:rowserrcheck // checked below, once the rows run out
		if s.rows, s.err = s.db.tx.QueryContext(s.db.ctx, s.sql, s.args...); s.err != nil {
			return false
		}
	}
	if !s.rows.Next() {
		s.err = s.rows.Err()
		return false
	}
	s.err = s.scan()
	return s.err == nil
}

func (s *guestStmt) scan() error {
	columns, err := s.rows.Columns()
	if err != nil {
		return err
	}
	s.row = make([]any, len(columns))
	targets := make([]any, len(columns))
	for i := range targets {
		targets[i] = &s.row[i]
	}
	return s.rows.Scan(targets...)
}

func (s *guestStmt) Err() error { return s.err }

func (s *guestStmt) Reset() error {
	if s.rows == nil {
		return nil
	}
	return s.rows.Close()
}

func (s *guestStmt) ColumnInt64(col int) int64 {
	n, _ := s.row[col].(int64)
	return n
}

func (s *guestStmt) ColumnRawBlob(col int) []byte {
	if text, ok := s.row[col].(string); ok {
		return []byte(text)
	}
	data, _ := s.row[col].([]byte)
	return data
}
