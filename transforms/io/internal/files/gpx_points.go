package files

import (
	"bufio"
	"bytes"
)

// plainPoints takes the usual track points from under an XML decoder, which would need twenty times as long for them. It
// leaves all that is not a point of printable ASCII, without references or comments, to the decoder.
type plainPoints struct {
	in    *bufio.Reader
	bytes int64 // taken so far
	lines int

	// Of the last point. They hold until the next read.
	start                int // the white space before it
	time, hdop, lat, lon []byte
}

// next takes a point if one comes next. The decoder must just have read the end of an element.
func (p *plainPoints) next() bool {
	const longestPoint = 2 << 10
	if p.in == nil {
		return false
	}
	// Only what has been read already: a failure to read more is the decoder's to report.
	text, _ := p.in.Peek(min(p.in.Buffered(), longestPoint))
	space, _ := take(text, inSpace)
	p.time, p.hdop, p.lat, p.lon, p.start = nil, nil, nil, nil, len(space)
	rest, ok := bytes.CutPrefix(text[p.start:], []byte("<trkpt"))
	for i := 0; i < 2 && ok; i++ {
		rest, ok = p.attribute(rest)
	}
	if ok = ok && p.lat != nil && p.lon != nil && bytes.HasPrefix(rest, []byte(">")); ok {
		rest, ok = p.content(rest[1:], []byte("trkpt"), 0)
	}
	if taken := text[:len(text)-len(rest)]; ok {
		p.bytes, p.lines = p.bytes+int64(len(taken)), p.lines+bytes.Count(taken, []byte("\n"))
		_, _ = p.in.Discard(len(taken)) // which is buffered
	}
	return ok
}

func (p *plainPoints) attribute(text []byte) (rest []byte, ok bool) {
	into := &p.lat
	if rest, ok = bytes.CutPrefix(text, []byte(` lat="`)); !ok {
		rest, ok = bytes.CutPrefix(text, []byte(` lon="`))
		into = &p.lon
	}
	if *into, rest = take(rest, inValue); !ok {
		return nil, false
	}
	return bytes.CutPrefix(rest, []byte(`"`))
}

// content reads on to the end of an element, within which there are only values and elements without attributes.
func (p *plainPoints) content(text, name []byte, depth int) (rest []byte, ok bool) {
	const deepest = 8
	for rest, ok = text, depth < deepest; ok; {
		var child []byte
		_, rest = take(rest, inValue|inSpace)
		if end, closes := bytes.CutPrefix(rest, []byte("</")); closes {
			if !bytes.HasPrefix(end, name) {
				return nil, false
			}
			return bytes.CutPrefix(end[len(name):], []byte(">"))
		}
		if len(rest) < 2 || rest[0] != '<' || classes[rest[1]]&startsName == 0 {
			return nil, false
		}
		child, rest = take(rest[1:], inName)
		if rest, ok = bytes.CutPrefix(rest, []byte(">")); !ok || bytes.Count(child, []byte(":")) > 1 {
			return nil, false
		}
		if into := p.valueOf(child); depth == 0 && into != nil {
			value, after := take(rest, inValue)
			if bytes.IndexByte(child, ':') >= 0 || *into != nil || !bytes.HasPrefix(after, []byte("</")) {
				return nil, false
			}
			*into, rest = value, after
		}
		rest, ok = p.content(rest, child, depth+1)
	}
	return nil, false
}

// valueOf returns where the value of an element goes, whatever its prefix, or nil if it is not wanted.
func (p *plainPoints) valueOf(name []byte) *[]byte {
	switch string(name[bytes.IndexByte(name, ':')+1:]) {
	case "time":
		return &p.time
	case "hdop":
		return &p.hdop
	}
	return nil
}

// The classes of bytes.
const (
	inSpace = 1 << iota
	inValue
	inName
	startsName
)

var classes = func() (table [256]uint8) {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
	for class, members := range map[uint8]string{inSpace: " \t\r\n", inValue: letters + "0123456789:.-+ ,/", inName: letters + "0123456789:.-", startsName: letters} {
		for _, b := range []byte(members) {
			table[b] |= class
		}
	}
	return table
}()

// take splits off the bytes of some classes.
func take(text []byte, wanted uint8) (taken, rest []byte) {
	n := 0
	for n < len(text) && classes[text[n]]&wanted != 0 {
		n++
	}
	return text[:n], text[n:]
}
