package track

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/trackbeam/trackbeam/internal/parse"
)

// A Quality is what a column says about its row's fix.
type Quality uint8

// The kinds of column.
const (
	Accuracy Quality = iota // the radius of the error, in metres
	HDOP                    // the dilution of precision
	Valid
	Outlier
	Qualities // their number
)

var qualityNames = [Qualities]*regexp.Regexp{
	Accuracy: regexp.MustCompile(`^(gps|gnss|location|position|coords|eobs)?((h|hor|horiz|horizontal)?acc(uracy)?(estimate)?|horizontalerror|errornumerical|eph)(m|meters|metres)?$`),
	HDOP:     regexp.MustCompile(`^(gps|gnss)?(h?dop|horizontaldilution(ofprecision)?)$`),
	Valid:    regexp.MustCompile(`^((is)?(gps|gnss|fix|position|location)?(is)?valid(ity|fix)?|visible|(gps|gnss)fix|(gps|gnss)?fix(quality|type))$`),
	Outlier:  regexp.MustCompile(`^(is|(\w*marked))?outlier$`),
}

// Names reports whether a column of this name, in lower case and with only its letters and digits, is of this kind.
func (q Quality) Names(squashed string) bool {
	return squashed != "acc" && qualityNames[q].MatchString(squashed) // To many trackers, ACC is the ignition.
}

// QualityLimits are the most that a fix may have and be kept.
type QualityLimits struct{ Accuracy, HDOP float64 }

// QualityLimitsOf checks a user's limits, of which 0 is the default. That passes satellite and Wi-Fi fixes, and stops those
// from a cell tower or too few satellites.
func QualityLimitsOf(accuracy, hdop float64) (QualityLimits, error) {
	switch {
	case !(accuracy >= 0) || math.IsInf(accuracy, 0):
		return QualityLimits{}, fmt.Errorf("MaxAccuracy is %v; it must be a finite number of metres above 0", accuracy)
	case !(hdop >= 0) || math.IsInf(hdop, 0):
		return QualityLimits{}, fmt.Errorf("MaxHDOP is %v; it must be a finite number above 0", hdop)
	}
	return QualityLimits{cmp.Or(accuracy, DefaultMaxAccuracy), cmp.Or(hdop, DefaultMaxHDOP)}, nil
}

// The default limits.
const (
	DefaultMaxAccuracy = 200
	DefaultMaxHDOP     = 20
)

var (
	noWords  = bytes.Split([]byte("false,f,no,n,v,void,invalid,none,nofix,no fix,no_fix"), []byte(","))
	yesWords = bytes.Split([]byte("true,t,yes,y,outlier"), []byte(","))
)

// groupedNumber matches the whole part and the fraction of a number that has separators of thousands, or metres after it.
var (
	groupedNumber = regexp.MustCompile(`^(\d+(?:[,.'\pZ]\d{3})*?)([.,]\d+)?\pZ*m?$`)
	notDigit      = regexp.MustCompile(`\D`)
)

// Judge returns None, MarkedInvalid or Inaccurate. A cell that is empty or not understood says nothing against its fix.
func (l QualityLimits) Judge(q Quality, cell []byte) Reason {
	cell = bytes.TrimSpace(cell)
	if len(cell) == 0 {
		return None
	}
	if cell[0] < 'A' {
		if x, ok := parse.Number(cell); ok {
			return l.JudgeNumber(q, x)
		}
		if parts := groupedNumber.FindSubmatch(cell); parts != nil {
			x, _ := parse.Number(slices.Concat(notDigit.ReplaceAll(parts[1], nil), parts[2]))
			return l.JudgeNumber(q, x)
		}
	}
	var words [][]byte
	switch q {
	case Valid:
		words = noWords
	case Outlier:
		words = yesWords
	}
	for _, word := range words {
		if len(word) == len(cell) && bytes.EqualFold(word, cell) {
			return MarkedInvalid
		}
	}
	return None
}

// JudgeNumber is Judge for a number, which is NaN if it is missing.
func (l QualityLimits) JudgeNumber(q Quality, x float64) Reason {
	switch {
	case q == Accuracy && x > l.Accuracy, q == HDOP && x > l.HDOP:
		return Inaccurate
	case q == Valid && x == 0, q == Outlier && x == 1:
		return MarkedInvalid
	}
	return None
}
