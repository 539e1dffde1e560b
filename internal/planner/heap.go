package planner

import "cmp"

// An order says whose turn it is. A track has only a priority and a seq.
type order struct {
	priority int32
	running  int32
	pass     uint64
	seq      int64
}

func (a order) compare(b order) int {
	switch {
	case a.priority != b.priority:
		return cmp.Compare(b.priority, a.priority)
	case a.running != b.running:
		return cmp.Compare(a.running, b.running)
	case a.pass != b.pass:
		return cmp.Compare(a.pass, b.pass)
	}
	return cmp.Compare(a.seq, b.seq)
}

// An entry keeps an item's order beside it, so that comparing two follows no pointer.
type entry[T any] struct {
	order
	item     T
	position *int // in its heap, from 1; zero once it is in none. A frontier keeps none.
}

func (e *entry[T]) moveTo(position int) {
	if e.position != nil {
		*e.position = position
	}
}

// A heap has its first entry at the top. A plan walks it in order without changing it: see [frontier].
type heap[T any] []entry[T]

// set adds or moves an item.
func (h *heap[T]) set(item T, position *int, o order) {
	if *position == 0 {
		*h = append(*h, entry[T]{})
		*position = len(*h)
	}
	h.place(entry[T]{o, item, position}, *position-1)
}

func (h *heap[T]) remove(position *int) {
	if *position != 0 {
		h.removeAt(*position - 1)
	}
}

func (h *heap[T]) removeAt(i int) entry[T] {
	last := len(*h) - 1
	removed, moved := (*h)[i], (*h)[last]
	(*h)[last] = entry[T]{}
	*h = (*h)[:last]
	if i < last {
		h.place(moved, i)
	}
	removed.moveTo(0)
	return removed
}

// place puts e in the free place i, or as far above or below it as its order requires.
func (h heap[T]) place(e entry[T], i int) {
	moveFrom := func(from int) {
		h[i] = h[from]
		h[i].moveTo(i + 1)
		i = from
	}
	for i > 0 && e.compare(h[(i-1)/2].order) < 0 {
		moveFrom((i - 1) / 2)
	}
	for child := 2*i + 1; child < len(h); child = 2*i + 1 {
		if child+1 < len(h) && h[child+1].compare(h[child].order) < 0 {
			child++
		}
		if e.compare(h[child].order) <= 0 {
			break
		}
		moveFrom(child)
	}
	h[i] = e
	e.moveTo(i + 1)
}

// children returns the two entries below a position. Position 0 has the top as its child.
func (h heap[T]) children(position int) []entry[T] {
	return h[min(max(2*position-1, 0), len(h)):min(2*position+1, len(h))]
}

// A frontier walks heaps in order. It starts with their tops, and whoever pops an entry
// pushes its children. So a walk costs time for the entries that it visits, and not for the rest.
type frontier[T any] heap[T]

func (f *frontier[T]) push(item T, o order) {
	*f = append(*f, entry[T]{})
	heap[T](*f).place(entry[T]{order: o, item: item}, len(*f)-1)
}

func (f frontier[T]) peek() *entry[T] { return &f[0] }
func (f *frontier[T]) pop() entry[T]  { return (*heap[T])(f).removeAt(0) }
