package postgres

import (
	"slices"
	"strconv"
	"strings"
)

// A row is one that either pgx or database/sql has read.
type row interface{ Scan(dest ...any) error }

// A statement is SQL for the schema weir, built up together with its parameters.
type statement struct {
	text   []byte
	params []param
	scan   func(row) error // called for each row
}

// query starts a statement.
func query(sql string, values ...any) *statement { return new(statement).add(sql, values...) }

// add appends sql, whose $1 to $9 stand for values, of the types that newParam takes.
func (s *statement) add(sql string, values ...any) *statement {
	first := len(s.params)
	for _, value := range values {
		s.params = append(s.params, newParam(value))
	}
	for {
		before, after, found := strings.Cut(sql, "$")
		s.text = append(s.text, before...)
		if !found {
			return s
		}
		s.placeholder(first + int(after[0]-'1'))
		sql = after[1:]
	}
}

// placeholder names its type, so that no driver has to ask the server.
func (s *statement) placeholder(i int) {
	s.text = strconv.AppendInt(append(s.text, '$'), int64(i+1), 10)
	s.text = append(append(s.text, "::"...), s.params[i].typeName...)
}

// with appends a common table expression, whose SQL may go on in further calls.
// The next with, or then, closes it.
func (s *statement) with(name, sql string, values ...any) *statement {
	if len(s.text) == 0 {
		s.text, s.params = make([]byte, 0, 2048), make([]param, 0, 40)
		s.add("with recursive ")
	} else {
		s.add("), ")
	}
	return s.add(name).add(" as (").add(sql, values...)
}

// then appends the main query.
func (s *statement) then(sql string, values ...any) *statement {
	if len(s.text) > 0 {
		s.add(") ")
	}
	return s.add(sql, values...)
}

// unnest appends a select of the rows that slices of one length make up. The
// columns named after a semicolon usually hold one value throughout.
//
// Arrays are most of what a write costs, so the columns after a semicolon go as single
// values if all of them can. Deciding for each would make too many statements to prepare.
func (s *statement) unnest(names string, columns ...any) *statement {
	arrays, end := 0, 0
	for group := range strings.SplitSeq(names, ";") {
		start := end
		end += strings.Count(group, ",") + 1
		if length(columns[0]) != 1 && (start == 0 || slices.ContainsFunc(columns[start:end], varies)) {
			arrays = end
		}
	}
	separator, i := " select ", 0
	for name := range strings.FieldsSeq(names) {
		// In the select list, unlike in from, unnest does not copy its rows first.
		if s.add(separator); i < arrays {
			s.add("unnest($1) as ", columns[i])
		} else {
			s.add("$1 as ", firstOf(columns[i]))
		}
		s.add(strings.TrimRight(name, ",;"))
		separator, i = ", ", i+1
	}
	return s
}

// each has scan called for each row.
func (s *statement) each(scan func(row) error) *statement {
	s.scan = scan
	return s
}

// into has the statement's one row stored in dest.
func (s *statement) into(dest ...any) *statement {
	return s.each(func(r row) error { return r.Scan(dest...) })
}

// collect has the statement's one column appended to dest.
func collect[T string | int64](s *statement, dest *[]T) *statement {
	return s.each(func(r row) error {
		*dest = append(*dest, *new(T))
		return r.Scan(&(*dest)[len(*dest)-1])
	})
}

// column returns one value for each item.
func column[T, V any](items []T, value func(T) V) []V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	return values
}

// runs cuts items between any two neighbours that are not joined.
func runs[T any](items []T, joined func(a, b T) bool) (runs [][]T) {
	start := 0
	for i := 1; i <= len(items); i++ {
		if i == len(items) || !joined(items[i-1], items[i]) {
			runs, start = append(runs, items[start:i]), i
		}
	}
	return runs
}
