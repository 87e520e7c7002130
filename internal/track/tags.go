package track

import (
	"encoding/binary"
	"slices"
	"strings"
)

// A Note is what a file says of a fix besides its city. It travels in the fix's tag, so it costs nothing where there is none.
type Note struct {
	Offset  int32 // the seconds east of UTC in which its time was written
	Segment uint8 // the number of its GPX segment, modulo 256
}

// noteMark is a byte that no city has, since it is never part of UTF-8. The bytes of the note follow it.
const noteMark = "\xff"

// Tag returns the tag of a fix with this note and a folded city.
func (n Note) Tag(city string) string {
	if n == (Note{}) {
		return city
	}
	var note [5]byte
	binary.BigEndian.PutUint32(note[:], uint32(n.Offset))
	note[4] = n.Segment
	return city + noteMark + string(note[:])
}

func cityOf(tag string) string {
	city, _, _ := strings.Cut(tag, noteMark)
	return city
}

// A tagTable tells what the tags of some tracks stand for.
type tagTable struct {
	Cities []string // by code, with 0 for none

	tags   []string
	cities []uint32 // by tag; these two are empty if no tag has a note, and tags are then the codes of cities
	notes  []Note

	segmented bool // some note has a segment
}

// use does its work once for all the tracks that share their tags.
func (t *tagTable) use(tags []string) {
	if len(tags) == len(t.tags) && &tags[0] == &t.tags[0] {
		return
	}
	*t = tagTable{Cities: tags, tags: tags}
	if !slices.ContainsFunc(tags, func(tag string) bool { return strings.Contains(tag, noteMark) }) {
		return
	}
	cities := numberingOf([]string{""})
	for _, tag := range tags {
		var note Note
		city, text, _ := strings.Cut(tag, noteMark)
		if len(text) == 5 {
			note = Note{int32(binary.BigEndian.Uint32([]byte(text))), text[4]}
		}
		t.cities = append(t.cities, cities.of(city))
		t.notes = append(t.notes, note)
		t.segmented = t.segmented || note.Segment != 0
	}
	t.Cities = cities.texts
}

// CityOf returns the code of the city in the tag of a row.
func (t *tagTable) CityOf(row *Row) uint32 {
	if t.cities == nil {
		return row.Tag
	}
	return t.cities[row.Tag]
}

// A numbering gives texts codes that count up.
type numbering struct {
	texts []string
	codes map[string]uint32
}

func numberingOf(texts []string) *numbering {
	n := &numbering{slices.Clip(texts), make(map[string]uint32, len(texts))}
	for code, text := range texts {
		n.codes[text] = uint32(code)
	}
	return n
}

func (n *numbering) of(text string) uint32 {
	code, known := n.codes[text]
	if !known {
		code = uint32(len(n.texts))
		n.codes[text] = code
		n.texts = append(n.texts, text)
	}
	return code
}
