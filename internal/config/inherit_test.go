package config

import (
	"testing"

	"github.com/weirqueue/weir"
	"github.com/weirqueue/weir/internal/settings"
)

func TestANamedDependencyInheritsTheModesThatItLeavesOut(t *testing.T) {
	f := mustLoadText(t, `
[dependencies."*"]
mode = "observe"
quota.mode = "off"
statuses.success = [409]
[dependencies.plain]
rate.perDay = 5
[dependencies.enforced]
mode = "on"
statuses.retry = [409]
`)
	plain, enforced := f.Dependencies["plain"], f.Dependencies["enforced"]
	all := f.Dependencies[anyName].Protection
	plain.Protection, enforced.Protection = settings.Inherit(plain.Protection, all), settings.Inherit(enforced.Protection, all)
	if plain.Mode != weir.ModeObserve || plain.Quota.Mode != weir.ModeOff || len(plain.Statuses.Success) != 1 {
		t.Errorf("plain: %+v", plain)
	}
	if enforced.Mode != weir.ModeOn || enforced.Quota.Mode != weir.ModeOff || enforced.Statuses.Success != nil {
		t.Errorf("enforced: %+v", enforced)
	}
}
