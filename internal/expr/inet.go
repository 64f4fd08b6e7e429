package expr

import (
	"fmt"
	"net/netip"

	"lancegate/internal/pgtypes"
)

func addAddresses(t table) {
	inet := pgtypes.Inet
	t.function("host", types{inet}, pgtypes.Text, unary(func(a value) (value, error) { return value{Text: a.Host()}, nil }))
	t.function("masklen", types{inet}, pgtypes.Int4, unary(func(a value) (value, error) { return value{Int: int64(a.Inet().Bits())}, nil }))
	t.function("family", types{inet}, pgtypes.Int4, unary(func(a value) (value, error) {
		return value{Int: 4 + 2*pgtypes.BoolValue(a.Inet().Addr().Is6()).Int}, nil
	}))
	for name, lengthsFit := range map[string]func(a, b int) bool{
		"<<": func(a, b int) bool { return a > b }, "<<=": func(a, b int) bool { return a >= b },
		">>": func(a, b int) bool { return a < b }, ">>=": func(a, b int) bool { return a <= b },
		"&&": func(_, _ int) bool { return true },
	} {
		t.operator(name, types{inet, inet}, pgtypes.Bool, binary(func(a, b value) (value, error) {
			return pgtypes.BoolValue(a.Inet().Overlaps(b.Inet()) && lengthsFit(a.Inet().Bits(), b.Inet().Bits())), nil
		}))
	}
	for side, name := range []string{"client", "server"} {
		end := func(env *Env) netip.AddrPort { return env.Session.Addresses()[side] }
		t.function("inet_"+name+"_addr", nil, inet, func(env *Env, _ []value) (value, error) { return pgtypes.HostValue(end(env).Addr()), nil })
		t.function("inet_"+name+"_port", nil, pgtypes.Int4, func(env *Env, _ []value) (value, error) {
			return value{Int: int64(end(env).Port()), Null: !end(env).IsValid()}, nil
		})
	}
}

// inetAsText differs from the type's output, which leaves out a length that covers the whole address.
func inetAsText(v value) value { return value{Text: fmt.Sprintf("%s/%d", v.Host(), v.Inet().Bits())} }
