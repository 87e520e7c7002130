package codec

import (
	"math"
	"math/big"
	"math/rand"
	"reflect"
	"strings"
	"testing"
	"testing/quick"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

type point struct {
	X float32
	Y int8
}

type everything struct {
	Name    string
	Flag    bool
	Points  []point
	Words   [2]string
	Nested  [][]byte
	Maybe   *float64
	Pointed []*point
	Counts  map[string][]uint16
	Z       complex128
}

func roundTrip[T any](t *testing.T, in T) (out T) {
	t.Helper()
	data, err := Append(nil, &in)
	if err == nil {
		err = Decode(data, &out)
	}
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := Append(nil, &in); string(again) != string(data) {
		t.Fatal("one value has two encodings")
	}
	if len(data) > 0 && Decode(data[:len(data)-1], new(T)) == nil {
		t.Fatal("data that was cut short decoded")
	}
	return out
}

func TestRoundTrip(t *testing.T) {
	rng := rand.New(rand.NewSource(1))
	for range 300 {
		v, _ := quick.Value(reflect.TypeFor[everything](), rng)
		in := v.Interface().(everything)
		if diff := cmp.Diff(in, roundTrip(t, in), cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	}
}

func TestAwkwardValues(t *testing.T) {
	type tree struct {
		time.Time
		Zero, NaN float64
		None      *int
		Children  []tree
		hidden    func()
	}
	at := time.Date(2026, 1, 2, 3, 4, 5, 6, time.FixedZone("", 3600))
	out := roundTrip(t, tree{at, math.Copysign(0, -1), math.NaN(), new(0), []tree{{Zero: 7}}, func() {}})
	if out.Format(time.RFC3339Nano) != at.Format(time.RFC3339Nano) || !math.Signbit(out.Zero) || !math.IsNaN(out.NaN) ||
		out.None == nil || len(out.Children) != 1 || out.Children[0].Zero != 7 || out.hidden != nil {
		t.Errorf("got %#v", out)
	}
}

func TestOpaqueFields(t *testing.T) {
	type stamp time.Time
	type row struct {
		N  *big.Int
		At stamp
	}
	if out := roundTrip(t, row{big.NewInt(42), stamp(time.Unix(7, 0))}); out.N.Int64() != 42 || time.Time(out.At).Unix() != 7 {
		t.Errorf("got %v", out)
	}
	if err := Check(reflect.TypeFor[struct{ B strings.Builder }]()); err == nil || !strings.Contains(err.Error(), "no exported field") {
		t.Errorf("got %v", err)
	}
}

func TestCheckNamesTheField(t *testing.T) {
	type inner struct{ Callback func() }
	if err := Check(reflect.TypeFor[struct{ Items []inner }]()); err == nil || !strings.Contains(err.Error(), "field Items: field Callback") {
		t.Errorf("got %v", err)
	}
}

func TestCompare(t *testing.T) {
	type row struct {
		N    int
		At   time.Time
		Ptr  *string
		List []float64
		Map  map[int]bool
	}
	later := time.Unix(256, 0)
	rising := []row{
		{N: -1, At: later}, {}, {Map: map[int]bool{1: true}}, {List: []float64{math.NaN()}}, {List: []float64{-1}}, {List: []float64{-1, 0}},
		{Ptr: new("")}, {Ptr: new("a")}, {At: time.Unix(255, 0)}, {At: later}, {N: 1}, {N: 256},
	}
	for i, a := range rising {
		for j, b := range rising {
			if got := Compare(a, b); (got < 0) != (i < j) || (got == 0) != (i == j) {
				t.Errorf("Compare(%v, %v) = %d", a, b, got)
			}
		}
	}
}
