package settings

import (
	"reflect"
	"testing"
	"time"

	"github.com/weirqueue/weir/internal/guard"
)

// setNumbers gives every number, duration and mode in v the value 7.
func setNumbers(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for _, field := range v.Fields() {
			setNumbers(field)
		}
	case reflect.Int, reflect.Int64:
		v.SetInt(7)
	case reflect.Uint8:
		v.SetUint(7)
	case reflect.Float64:
		v.SetFloat(7)
	default:
	}
}

func TestEveryNumberIsInherited(t *testing.T) {
	var all guard.Policy
	setNumbers(reflect.ValueOf(&all).Elem())
	if got := Inherit(guard.Policy{}, all); got != all {
		t.Fatalf("got %+v, want %+v", got, all)
	}
}

func TestRatesAreInheritedMergedAndOverridden(t *testing.T) {
	type rate = guard.RatePolicy
	sources := Declarations{
		{Source: Source{Name: "a"}, Values: Values{Protection: map[string]guard.Policy{
			"":    {Rate: rate{Limit: 100, Per: time.Minute, PerDay: 9000}, TenantRate: rate{PerHour: 50}},
			"api": {Rate: rate{Limit: 10}},
		}}},
		{Source: Source{Name: "b"}, Values: Values{Protection: map[string]guard.Policy{"api": {Rate: rate{PerDay: 20000, PerHour: 700}}}}},
		{Source: Source{Name: "c"}, Values: Values{Protection: map[string]guard.Policy{"api": {Rate: rate{Mode: guard.Observe, PerDay: 1}}}}},
	}
	f := Resolve(sources, nil)
	if got := f.ProtectionOf("api"); got.Rate != (rate{Limit: 10, PerHour: 700, PerDay: 9000}) || got.TenantRate != (rate{PerHour: 50}) {
		t.Errorf("declared: %+v", got)
	}
	f = Resolve(sources, Overrides{{Key: `dependencies."*".rate.perDay`, Value: "12000"}, {Key: "dependencies.api.rate.limit", Value: "3"}})
	if got := f.ProtectionOf("api").Rate; got != (rate{Limit: 3, PerHour: 700, PerDay: 12000}) || f.SourceOf("dependencies.api.rate.perDay") != OverrideSource {
		t.Errorf("overridden: %+v, with %+v", got, f.Settings)
	}
}
