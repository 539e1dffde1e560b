package postgres

import (
	"slices"
	"strconv"
	"strings"
)

// A statement is SQL for the schema weir, built up together with its parameters.
type statement struct {
	text   []byte
	params params
	scan   func(row) error // called for each row
}

// query starts a statement.
func query(sql string, values ...any) *statement { return new(statement).add(sql, values...) }

// add appends sql, whose $1 to $9 stand for values, of the types that [params.put] takes.
func (s *statement) add(sql string, values ...any) *statement {
	var types [9]string
	before := len(s.params.values)
	for i, value := range values {
		types[i] = s.params.put(value)
	}
	for {
		text, after, found := strings.Cut(sql, "$")
		s.text = append(s.text, text...)
		if !found {
			return s
		}
		n := int(after[0] - '0')
		s.placeholder(before+n, types[n-1])
		sql = after[1:]
	}
}

// placeholder names its type, so that no driver has to ask the server.
func (s *statement) placeholder(n int, typeName string) {
	s.text = strconv.AppendInt(append(s.text, '$'), int64(n), 10)
	s.text = append(append(s.text, "::"...), typeName...)
}

// with appends a common table expression, whose SQL may go on in further calls.
// The next with, or then, closes it.
func (s *statement) with(name, sql string, values ...any) *statement {
	if len(s.text) == 0 {
		s.text, s.params = make([]byte, 0, 2048), params{oids: make([]uint32, 0, 48), values: make([][]byte, 0, 48)}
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
	s.add(" select ")
	for i, column := range columns {
		name, rest, more := strings.Cut(names, " ")
		if i < arrays {
			// In the select list, unlike in from, unnest does not copy its rows first.
			s.add("unnest($1)", column)
		} else {
			typeName := s.params.putFirst(column)
			s.placeholder(len(s.params.values), typeName)
		}
		s.text, names = append(append(s.text, " as "...), name...), rest
		if more {
			s.text[len(s.text)-1] = ',' // for either separator
		}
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
