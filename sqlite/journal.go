package sqlite

// The journal turns what would be a random write for each lane and queue of a commit into one appended row.
// A row's id is the last row's plus its own size, so ids measure the work of reading the rows between them.
const (
	journalRowBytes = 128       // what it costs to read a row, as a number of bytes
	foldBytes       = 64 << 10  // how much is folded at a time
	keptBytes       = 512 << 10 // how far a worker can fall behind and still read only the arrivals
)

// A journalRow is what one write adds to the journal.
type journalRow struct {
	arrivals []keyedSet[run]
	moves    []move
}

// A meta holds the numbers that say how current the journal and the lane cache are.
type meta struct {
	journalEnd, folded, laneVersion int64
}

// meta reads them once for each transaction.
func (x *txn) meta() *meta {
	if !x.hasMeta {
		x.hasMeta = true
		for r := range x.query(`SELECT (SELECT max(id) FROM weir_journal), folded, lane_version FROM weir_meta`).rows {
			x.knownMeta = meta{r.int(0), r.int(1), r.int(2)}
		}
	}
	return &x.knownMeta
}

// appendJournal stores x.pending with the activity, and folds the journal if it has grown long.
func (x *txn) appendJournal(activity encoder) {
	arrivals, moves := encodeArrivals(x.pending.arrivals), encodeMoves(x.pending.moves)
	x.pending = journalRow{}
	size := len(arrivals) + len(moves) + len(activity)
	if size == 0 {
		return
	}
	m := x.meta()
	m.journalEnd += int64(journalRowBytes + size)
	x.exec(`INSERT INTO weir_journal VALUES (?, ?, ?, ?)`, m.journalEnd, []byte(arrivals), []byte(moves), []byte(activity))
	if m.journalEnd-m.folded >= foldBytes {
		x.foldJournal()
	}
}

// foldJournal brings weir_count and weir_flow up to date.
func (x *txn) foldJournal() {
	m := x.meta()
	if m.folded == m.journalEnd {
		return
	}
	x.foldCounts()
	x.foldActivity()
	m.folded = m.journalEnd
	x.exec(`UPDATE weir_meta SET folded = ?`, m.folded)
	x.exec(`DELETE FROM weir_journal WHERE id <= ?`, m.journalEnd-keptBytes)
}
