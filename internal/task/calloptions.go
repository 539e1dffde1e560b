package task

import "reflect"

// CallOptionName is the name of one option that is set, or "" if none is. o may be nil.
func CallOptionName(o *CallOptions) string {
	switch {
	case o == nil:
	case o.Tx != nil:
		return "InTx"
	case o.WaitForRoom:
		return "WaitForRoom"
	case o.Compensating:
		return "Compensating"
	case o.AsChild:
		return "AsChild"
	case o.InheritDeadline:
		return "InheritDeadline"
	}
	return ""
}

// SameTransaction reports whether a and b wrap one transaction for one store. Either may be nil.
func SameTransaction(a, b Transaction) bool {
	if a == nil || b == nil || a == b {
		return a == b
	}
	storeA, txA := a.Origin()
	storeB, txB := b.Origin()
	return storeA == storeB && reflect.ValueOf(txA).Comparable() && txA == txB
}
