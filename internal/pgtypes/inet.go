package pgtypes

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Inet is an address with the length of its network's prefix. A value's Text sorts as PostgreSQL does:
// the size of the address, the network, the length, and then the address.
var Inet = Type{869, -1}

// inetValue returns an inet.
func inetValue(p netip.Prefix) Value {
	address := p.Addr().AsSlice()
	return Value{Text: string(slices.Concat([]byte{byte(len(address))}, p.Masked().Addr().AsSlice(), []byte{byte(p.Bits())}, address))}
}

// HostValue returns the inet of one machine, or NULL for no address.
func HostValue(address netip.Addr) Value {
	if address = address.Unmap(); !address.IsValid() {
		return Null
	}
	return inetValue(netip.PrefixFrom(address, address.BitLen()))
}

// Inet is the inverse of inetValue.
func (v Value) Inet() netip.Prefix {
	size := int(v.Text[0])
	address, _ := netip.AddrFromSlice([]byte(v.Text[size+2:]))
	return netip.PrefixFrom(address, int(v.Text[size+1]))
}

// Host returns the text of an inet's address.
func (v Value) Host() string {
	address := v.Inet().Addr()
	// Unlike Go, PostgreSQL writes the obsolete IPv4-compatible addresses with dots.
	if raw := address.As16(); address.Is6() && [12]byte(raw[:]) == [12]byte{} && raw[12]|raw[13] != 0 {
		return "::" + netip.AddrFrom4([4]byte(raw[12:])).String()
	}
	return address.String()
}

func parseInet(text string, _ *Env) (Value, error) {
	host, length, hasLength := strings.Cut(text, "/")
	address, err := netip.ParseAddr(host)
	bits := uint64(address.BitLen())
	if hasLength && err == nil {
		bits, err = strconv.ParseUint(length, 10, 8)
	}
	if err != nil || address.Zone() != "" || int(bits) > address.BitLen() {
		return Null, badSyntax("inet", text)
	}
	return inetValue(netip.PrefixFrom(address, int(bits))), nil
}

// inetFamily is PostgreSQL's number for the family of addresses of some size.
func inetFamily(size int) byte { return byte(2 + size/16) }

// The binary form is the family, the length of the prefix, a flag for cidr, the size of the address, and the address.
var inetCodec = codec{
	parse: parseInet,
	format: func(dst []byte, v Value, _ *Env) []byte {
		if dst = append(dst, v.Host()...); !v.Inet().IsSingleIP() {
			return fmt.Appendf(dst, "/%d", v.Inet().Bits())
		}
		return dst
	},
	receive: func(data []byte) (Value, error) {
		address, isAddress := netip.AddrFromSlice(data[min(4, len(data)):])
		if size := len(data) - 4; !isAddress || data[0] != inetFamily(size) || int(data[1]) > 8*size || int(data[3]) != size {
			return Null, badBinary("inet")
		}
		return inetValue(netip.PrefixFrom(address, int(data[1]))), nil
	},
	send: func(dst []byte, v Value) []byte {
		address := v.Inet().Addr().AsSlice()
		return append(append(dst, inetFamily(len(address)), byte(v.Inet().Bits()), 0, byte(len(address))), address...)
	},
	compare: compareRaw,
}
