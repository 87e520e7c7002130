package csvscan

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

var threeColumns = Dialect{Delimiter: ',', Newline: '\n', Columns: 3}

type row struct {
	Cells      [3]string
	Unreadable bool
	Offset     int64
}

func scan(t testing.TB, s *Scanner, source io.Reader, d Dialect, offset, end int64) (rows []row) {
	t.Helper()
	for s.Reset(source, d, []int{0, 1, 2}, offset, end); s.Scan(); {
		for i := range s.Len() {
			r := row{Unreadable: slices.Contains(s.Unreadable(), i)}
			_, r.Offset = s.Line(i)
			for c := range r.Cells {
				r.Cells[c] = string(s.Column(c).At(i))
			}
			rows = append(rows, r)
		}
	}
	if s.Err() != nil {
		t.Fatal(s.Err())
	}
	return rows
}

// scanRanges reads data in the ranges that the cuts make.
func scanRanges(t testing.TB, s *Scanner, data []byte, cuts ...int64) (rows []row) {
	t.Helper()
	lo, size := int64(0), int64(len(data))
	for _, hi := range append(cuts, size) {
		start, err := s.Sync(bytes.NewReader(data), threeColumns, 0, lo, size)
		if err != nil {
			t.Fatal(err)
		}
		rows, lo = append(rows, scan(t, s, bytes.NewReader(data[start:]), threeColumns, start, hi)...), hi
	}
	return rows
}

func TestRecords(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want []string // cells joined by |, or ! for an unreadable row
	}{
		"no final line end":     {"a,b,c\nd,e,f", []string{"a|b|c", "d|e|f"}},
		"CRLF and empty lines":  {"a,b,c\r\n\r\n\nd,e,\"f\"\r\n", []string{"a|b|c", "d|e|f"}},
		"quotes":                {`"a,1", "b""2" ,5" pipe` + "\n", []string{`a,1|b"2|5" pipe`}},
		"quoted line break":     {"a,\"x\ny,y,y\n\",c\nd,e,f\n", []string{"a|x\ny,y,y\n|c", "d|e|f"}},
		"stray quote":           {"a,\"b,c\nd,e,f\ng,\"h\",i\n", []string{"!", "d|e|f", "g|h|i"}},
		"stray quote at last":   {"a,b,c\nd,\"e,f\ng,h,i", []string{"a|b|c", "!", "g|h|i"}},
		"two stray quotes":      {"\"a,b,c\nd,e,f\"\ng,h,i\n", []string{"!", `d|e|f"`, "g|h|i"}},
		"text after a quote":    {"\"a\"x,b,c\nd,e,f\n", []string{"!", "d|e|f"}},
		"short and long lines":  {"a,b\na,b,c,d\na,b,c,, \n", []string{"!", "!", "a|b|c"}},
		"lines that add up":     {"a\nb,c\nd,e,f\n", []string{"!", "!", "d|e|f"}},
		"only a quote and more": {"\"", []string{"!"}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, r := range scan(t, new(Scanner), iotest.OneByteReader(strings.NewReader(c.text)), threeColumns, 0, math.MaxInt64) {
				got = append(got, map[bool]string{true: "!", false: strings.Join(r.Cells[:], "|")}[r.Unreadable])
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestOtherPunctuation(t *testing.T) {
	got := scan(t, new(Scanner), strings.NewReader("a;1,5;\"c\"\r\rd;e;f\r"), Dialect{';', '\r', 3}, 0, math.MaxInt64)
	if want := []row{{Cells: [3]string{"a", "1,5", "c"}}, {Cells: [3]string{"d", "e", "f"}, Offset: 11}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLongLineIsRefusedWithoutReadingItAll(t *testing.T) {
	source := strings.NewReader("a,b,c\n" + strings.Repeat("x", 8*MaxLine))
	var s Scanner
	for s.Reset(source, threeColumns, nil, 0, math.MaxInt64); s.Scan(); {
		continue
	}
	if !errors.Is(s.Err(), ErrLongLine) || source.Len() < 5*MaxLine {
		t.Errorf("got %v with %d bytes unread", s.Err(), source.Len())
	}
}

func TestTruncatedStreamIsAnError(t *testing.T) {
	var s Scanner
	s.Reset(io.MultiReader(strings.NewReader("a,b,c\n"), iotest.ErrReader(io.ErrUnexpectedEOF)), threeColumns, nil, 0, math.MaxInt64)
	if s.Scan() || !errors.Is(s.Err(), io.ErrUnexpectedEOF) {
		t.Errorf("got %v", s.Err())
	}
}

// The file is long enough for Sync to look back only part of the way, and its quoted cells hold what look like rows.
func TestRangesOfALargeFile(t *testing.T) {
	for seed := range uint64(3) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var data []byte
		for n := 0; len(data) < 8*MaxMultiline; n++ {
			switch roll := rng.IntN([]int{10, 3000, 100_000}[seed]); roll {
			case 0:
				data = fmt.Appendf(data, "%d,\"%s\",c\n", n, strings.Repeat("in,a,\"\"cell\n", rng.IntN([]int{5, 3000, 25_000}[seed])))
			case 1:
				data = fmt.Appendf(data, "%d,\"stray,c\n", n)
			default:
				data = fmt.Appendf(data, "%d,b,c\n", n)
			}
		}
		cuts := make([]int64, 60)
		for i := range cuts {
			cuts[i] = rng.Int64N(int64(len(data)))
		}
		slices.Sort(cuts)
		if s := new(Scanner); !slices.Equal(scanRanges(t, s, data, cuts...), scanRanges(t, s, data)) {
			t.Errorf("seed %d: the ranges give other rows than the whole", seed)
		}
	}
}

func FuzzScanner(f *testing.F) {
	for _, seed := range []string{"a,b,c\n", "a,\"b\n\"\"c,d,e\n\",f\r\ng,h,i", "\"\n\",\"\n\",\"\n\"\n", "a,\"b\nc,d,e\n\n,,\n"} {
		f.Add([]byte(seed))
	}
	s := new(Scanner)
	f.Fuzz(func(t *testing.T, data []byte) {
		data = data[:min(len(data), 200)]
		whole := scanRanges(t, s, data)
		for cut := range int64(len(data)) {
			if got := scanRanges(t, s, data, cut); !slices.Equal(got, whole) {
				t.Fatalf("cut at %d gives %v, and no cut %v", cut, got, whole)
			}
		}

		reader := csv.NewReader(bytes.NewReader(data))
		reader.FieldsPerRecord = 3
		want, err := reader.ReadAll()
		if err != nil || bytes.Contains(data, []byte("\r\r")) {
			return // encoding/csv is stricter, and has its own way with repeated carriage returns
		}
		var got [][]string
		for _, r := range whole {
			for i, cell := range r.Cells {
				r.Cells[i] = strings.ReplaceAll(cell, "\r\n", "\n")
			}
			if !r.Unreadable {
				got = append(got, r.Cells[:])
			}
		}
		if !reflect.DeepEqual(got, want) || len(whole) != len(want) {
			t.Fatalf("got %q, and encoding/csv %q", got, want)
		}
	})
}
