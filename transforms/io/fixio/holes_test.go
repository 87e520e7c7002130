package fixio_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/trackbeam/trackbeam/transforms/io/fixio"
)

func TestZerosInPlaceOfRowsAreDamage(t *testing.T) {
	csv := "id,time,lat,lon,note\n" + rowsOf(3000, func(i int) string { return fmt.Sprintf("a,%d,1,2,text", at(i).Unix()) })
	jsonl := rowsOf(3000, func(i int) string { return fmt.Sprintf(`{"id":"a","time":%d,"lat":1,"lon":2}`, at(i).Unix()) })
	for _, text := range []string{csv, jsonl} {
		inNote := len(text)/2 + strings.Index(text[len(text)/2:], "\n") - 1
		for _, place := range []int{300, inNote, len(text) - 5, len(text)} {
			for _, zeros := range []int{512, 40_000, 5 << 20} {
				for _, chunkBytes := range []int64{0, int64(zeros) / 3} {
					damaged := text[:place] + strings.Repeat("\x00", zeros) + text[place:]
					_, err := outcome(t, with(t, fixio.Params{ChunkBytes: chunkBytes, MaxBad: 1}, damaged))
					if err == nil || !strings.Contains(err.Error(), "zero bytes in place of text") {
						t.Errorf("%d zeros at %d of %.20q, in chunks of %d, give %.300v", zeros, place, text, chunkBytes, err)
					}
				}
			}
		}
	}
	padded := strings.ReplaceAll(csv, "text", "text"+strings.Repeat("\x00", 511))
	if census, err := outcome(t, with(t, fixio.Params{}, padded)); err != nil || len(census.Files) != 1 {
		t.Errorf("padded cells give %v", err)
	}
}

func TestAFileOfNoBytesIsDamageIfItsFormatHasNone(t *testing.T) {
	for name, damaged := range map[string]bool{"b.parquet": true, "b.csv.gz": true, "b.jsonl.ZST": true, "b.csv": false} {
		dir := write(t, t.TempDir(), map[string]string{"a.csv": "id,time,lat,lon\na,1767225600,1,2\n", name: ""})
		_, err := outcome(t, in(dir))
		if (err != nil) != damaged || damaged && !strings.Contains(err.Error(), name+": is damaged: it has no bytes") {
			t.Errorf("%s gives %v", name, err)
		}
	}
}
