package cli

// pluck returns one field of each item.
func pluck[T, V any](items []T, field func(T) V) []V {
	values := make([]V, len(items))
	for i, item := range items {
		values[i] = field(item)
	}
	return values
}

// when is a list of the values if ok, and otherwise empty.
func when[T any](ok bool, values ...T) []T {
	if ok {
		return values
	}
	return nil
}
