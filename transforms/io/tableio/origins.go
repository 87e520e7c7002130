package tableio

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/trackbeam/trackbeam/internal/parse"
	"github.com/trackbeam/trackbeam/transforms/columnar"
	"github.com/trackbeam/trackbeam/transforms/io/internal/files"
)

// An input is a file, and where it has the source's columns.
type input struct {
	files.File
	Origins []origin // by column

	guesses []guess // by place
	bare    bool    // a CSV file with only a header
}

// An origin is where a file has a column, and how it writes it.
type origin struct {
	Place int // among the file's columns, or inFolder
	// A folder such as city=Paris gives its files that column.
	Folder     string
	NullFolder bool

	Spaced        bool // A space follows each delimiter, as the header shows.
	Mark          byte // the decimal mark that a number must not have
	SureOfMark    bool // the other, so that 1.000 cannot be a thousand
	Time          parse.Style
	OrderFromData bool // and not from the user
}

const inFolder = -1

// places returns the file's columns that are read, each once.
func (in *input) places() (places []int) {
	for _, o := range in.Origins {
		if o.Place != inFolder && !slices.Contains(places, o.Place) {
			places = append(places, o.Place)
		}
	}
	return places
}

func (in *input) guessAt(o origin) guess {
	if o.Place == inFolder {
		return guess{kind: columnar.String, foreignMark: ','}
	}
	return in.guesses[o.Place]
}

// sameNames are the ways in which a name can match, strictest first.
var sameNames = []func(a, b string) bool{
	func(a, b string) bool { return a == b },
	strings.EqualFold,
	func(a, b string) bool { return strings.EqualFold(joiners.Replace(a), joiners.Replace(b)) },
}

var joiners = strings.NewReplacer("_", "", " ", "", "-", "")

// find looks for a column in the file, and then in the names of its folders, the nearest first.
func (in *input) find(name string) (origin, error) {
	folders := strings.Split(path.Dir(filepath.ToSlash(in.Path)), "/")
	for _, same := range sameNames {
		matches := func(column string) bool { return same(strings.TrimSpace(column), strings.TrimSpace(name)) }
		if place := slices.IndexFunc(in.Header(), matches); place >= 0 {
			if slices.ContainsFunc(in.Header()[place+1:], matches) {
				return origin{}, fmt.Errorf("has two columns called %q; rename one", name)
			}
			g := in.guesses[place]
			return origin{Place: place, Mark: g.foreignMark, SureOfMark: g.sureOfMark}, nil
		}
		for _, folder := range slices.Backward(folders) {
			key, value, isPartition := strings.Cut(folder, "=")
			switch {
			case !isPartition || !matches(files.Unescape(key)):
			case value == files.NullFolder:
				return origin{Place: inFolder, NullFolder: true}, nil
			default:
				return origin{Place: inFolder, Folder: files.Unescape(value), Mark: ','}, nil
			}
		}
	}
	return origin{}, fmt.Errorf("has no column %q; its columns are %s", name, files.Quoted(in.Header()))
}

// shareKey gives a key to the files of JSON Lines whose first lines lack it, if another has it. A writer may leave a key
// out wherever its value is missing.
func shareKey(all []input, name string) {
	var key []string
	var lacking []*input
	for i := range all {
		in := &all[i]
		if in.Format != files.JSONL {
			continue
		}
		o, err := in.find(name)
		switch {
		case err != nil:
			lacking = append(lacking, in)
		case o.Place != inFolder:
			key = in.Keys[o.Place]
		}
	}
	for i := 0; i < len(lacking) && key != nil; i++ {
		lacking[i].AddKey(key...)
		lacking[i].guesses = append(lacking[i].guesses, guess{kind: columnar.String, foreignMark: ',', sureOfMark: true})
	}
}
