package cli

// when is a list of the values if ok, and otherwise empty.
func when[T any](ok bool, values ...T) []T {
	if ok {
		return values
	}
	return nil
}
