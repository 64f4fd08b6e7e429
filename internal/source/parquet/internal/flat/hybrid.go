package flat

import "encoding/binary"

// hybrid reads small numbers in Parquet's mix of runs of one value and runs of packed bits.
type hybrid struct {
	data []byte
	bits uint
	// left counts the numbers of the current run. They are in packed from the bit at, or if that is nil all equal value.
	left   int
	value  uint32
	packed []byte
	at     uint
}

// nextRun moves on to a run that has numbers.
func (h *hybrid) nextRun() error {
	for h.left == 0 {
		mark, size := binary.Uvarint(h.data)
		if size <= 0 || mark >= 1<<32 {
			return errShort
		}
		count, rest := int(mark>>1), h.data[size:]
		if mark&1 == 1 && h.bits > 0 {
			// Some writers leave out the padding of the last group of eight.
			size = min(count*int(h.bits), len(rest))
			h.left, h.packed, h.at, h.data = size*8/int(h.bits), rest, 0, rest[size:]
			continue
		} else if mark&1 == 1 {
			count *= 8
		}
		var word [4]byte
		if size = int(h.bits+7) / 8; copy(word[:size], rest) < size {
			return errShort
		}
		h.left, h.packed, h.value, h.data = count, nil, binary.LittleEndian.Uint32(word[:]), rest[size:]
	}
	return nil
}

// skipOnes passes over the next numbers if one run says that they are all 1.
func (h *hybrid) skipOnes(count int) bool {
	if h.left == 0 && h.nextRun() != nil || h.packed != nil || h.value != 1 || h.left < count {
		return false
	}
	h.left -= count
	return true
}

func (h *hybrid) read(into []uint32) error {
	for len(into) > 0 {
		if err := h.nextRun(); err != nil {
			return err
		}
		run := into[:min(len(into), h.left)]
		if h.left, into = h.left-len(run), into[len(run):]; h.packed != nil {
			h.unpack(run)
			continue
		}
		for i := range run {
			run[i] = h.value
		}
	}
	return nil
}

func (h *hybrid) unpack(into []uint32) {
	packed, at, bits, mask := h.packed, h.at, h.bits, uint64(1)<<h.bits-1
	for i := range into {
		var word uint64
		if rest := packed[at/8:]; len(rest) >= 8 {
			word = binary.LittleEndian.Uint64(rest)
		} else {
			var last [8]byte
			copy(last[:], rest)
			word = binary.LittleEndian.Uint64(last[:])
		}
		into[i], at = uint32(word>>(at%8)&mask), at+bits
	}
	h.at = at
}
