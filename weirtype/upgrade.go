package weirtype

// An Upgrade says how far the upgrade of a store to a newer format has come.
// The option OnUpgrade of packages sqlite and postgres passes it to a function.
type Upgrade struct {
	Store    string // where the store is, without credentials
	From, To int    // the formats
	Activity string // what is happening now, such as "copying the tasks"
	Percent  int    // an estimate of how much is done
	Done     bool   // the upgrade is committed
}
