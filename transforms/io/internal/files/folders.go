package files

import "net/url"

// NullFolder is the value in a folder's name, such as city=Paris, that stands for a missing one.
const NullFolder = "__HIVE_DEFAULT_PARTITION__"

// Unescape returns the text that a part of a folder's name stands for. It leaves one such as 100% as it is, since no writer
// has escaped it.
func Unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}
