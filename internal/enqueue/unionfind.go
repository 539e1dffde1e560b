package enqueue

import "slices"

// A unionFind keeps the numbers from 0 in disjoint sets. Each points towards the lowest in its set.
type unionFind []int

func newUnionFind(size int) unionFind {
	u := make(unionFind, size)
	for i := range u {
		u[i] = i
	}
	return u
}

func (u unionFind) find(i int) int {
	for u[i] != i {
		u[i] = u[u[i]]
		i = u[i]
	}
	return i
}

func (u unionFind) union(a, b int) {
	a, b = u.find(a), u.find(b)
	u[max(a, b)] = min(a, b)
}

// sets returns each set in rising order, and the sets in order of their lowest numbers.
func (u unionFind) sets() [][]int {
	sets := make([][]int, len(u))
	for i := range u {
		lowest := u.find(i)
		sets[lowest] = append(sets[lowest], i)
	}
	return slices.DeleteFunc(sets, func(set []int) bool { return set == nil })
}
