package series

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/trackbeam/trackbeam/internal/sphere"
	"github.com/trackbeam/trackbeam/internal/spill"
)

type number int16

func (n number) Compare(o number) int { return cmp.Compare(n, o) }

type entry struct {
	time  int64
	value number
	tag   string
}

var timeShapes = map[string]func(i int, rng *rand.Rand) int64{
	"nearly in order": func(i int, rng *rand.Rand) int64 { return int64(i - rng.IntN(2)*rng.IntN(40)) },
	"reversed":        func(i int, _ *rand.Rand) int64 { return int64(-i) },
	"shuffled":        func(_ int, rng *rand.Rand) int64 { return int64(rng.Uint64()) },
	"clumped":         func(_ int, rng *rand.Rand) int64 { return 1<<rng.IntN(62) + rng.Int64N(9) },
	"all one time":    func(int, *rand.Rand) int64 { return 5 },
}

func travel[T any, P interface {
	*T
	MarshalBinary() ([]byte, error)
	UnmarshalBinary([]byte) error
}](t *testing.T, in P) P {
	t.Helper()
	out := P(new(T))
	data, err := in.MarshalBinary()
	if err = cmp.Or(err, out.UnmarshalBinary(data)); err != nil {
		t.Fatal(err)
	}
	return out
}

func TestCellsHoldEveryRowOnceAndInOrder(t *testing.T) {
	for shape, timeOf := range timeShapes {
		for _, c := range []struct{ rows, keys, maxRows int }{{300, 3, 1}, {3000, 400, 16}, {3000, 1, 100}, {30_000, 50, 4096}, {5000, 2, 1 << 20}} {
			t.Run(fmt.Sprint(shape, c), func(t *testing.T) {
				rng, sizes := rand.New(rand.NewPCG(1, uint64(c.rows))), SizesFor(c.maxRows)
				want := map[string][]entry{}
				var b Builder[number]
				var blocks []*Block[number]
				var samples []Mark[number]
				for i := range c.rows {
					key := fmt.Sprint(rng.IntN(2) * rng.IntN(c.keys)) // half of the rows have key 0
					e := entry{timeOf(i, rng), number(rng.IntN(3)), []string{"", "b", "a"}[rng.IntN(3)]}
					want[key] = append(want[key], e)
					b.Add(b.Key([]byte(key)), Row[number]{e.time, b.Tag(e.tag), e.value})
					if rng.IntN(c.rows/8) == 0 || i == c.rows-1 {
						blocks = append(blocks, travel(t, b.Build()))
						samples = append(samples, blocks[len(blocks)-1].Sample(sizes.Stride)...)
					}
				}

				plan, groups := NewPlan(samples, sizes), map[int][]*Piece[number]{}
				for _, block := range blocks {
					pieces, _ := plan.Cut(block, nil)
					for _, piece := range pieces {
						groups[piece.Group()] = append(groups[piece.Group()], travel(t, piece))
					}
				}
				var cells []*Contents[number]
				for _, pieces := range groups {
					rows := 0
					for _, cell := range Gather(pieces) {
						cells, rows = append(cells, cell), rows+cell.Rows
					}
					if rows > c.maxRows {
						t.Errorf("a group has %d rows", rows)
					}
				}
				slices.SortFunc(cells, func(a, b *Contents[number]) int { return a.Index - b.Index })
				got := map[string][]entry{}
				var m Merger[number]
				for _, cell := range cells {
					tracks := 0
					merged, _ := m.Merge(cell)
					for track := range merged {
						if tracks++; cell.Sliced && tracks > 1 || !cell.Sliced && len(track.Rows) != len(want[string(track.Key)]) {
							t.Errorf("cell %+v holds part of key %s", cell.Cell, track.Key)
						}
						for _, row := range track.Rows {
							got[string(track.Key)] = append(got[string(track.Key)], entry{row.Time, row.Value, track.Tags[row.Tag]})
						}
					}
				}
				for key, rows := range want {
					slices.SortFunc(rows, func(a, b entry) int {
						return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.value, b.value), cmp.Compare(a.tag+"z", b.tag+"z"))
					})
					if !slices.Equal(got[key], rows) {
						t.Errorf("key %s is out of order or incomplete", key)
					}
				}
			})
		}
	}
}

func TestPointsComeBackWhetherOrNotTheyPack(t *testing.T) {
	type fix struct {
		Time int64
		sphere.Point
		Tag string
	}
	for name, spoil := range map[string]func(*fix){
		"packed":        nil,
		"more decimals": func(f *fix) { f.Lon = math.Pi },
		"years later":   func(f *fix) { f.Time = 1 << 50 },
	} {
		t.Run(name, func(t *testing.T) {
			const rows = 5000
			rng, area := rand.New(rand.NewPCG(1, 1)), spill.New(1, t.TempDir())
			defer area.Close(true)
			var b Builder[sphere.Point]
			var want, got []fix
			for i := range rows {
				f := fix{rng.Int64N(rows/3) - 500, sphere.Point{Lat: []float64{-1.5, 2.0000001, math.NaN()}[rng.IntN(3)], Lon: 3}, fmt.Sprint(rng.IntN(3))}
				if i == rows/2 && spoil != nil {
					spoil(&f)
				}
				b.Add(b.Key([]byte("k")), Row[sphere.Point]{f.Time, b.Tag(f.Tag), f.Point})
				want = append(want, f)
			}
			slices.SortFunc(want, func(a, b fix) int {
				return cmp.Or(cmp.Compare(a.Time, b.Time), a.Compare(b.Point), cmp.Compare(a.Tag, b.Tag))
			})
			block, err := BuildWithin(area, &b)
			if err != nil || (len(block.rows.Packed) > 0) != (spoil == nil) {
				t.Fatalf("%d rows are packed: %v", len(block.rows.Packed), err)
			}
			pieces, _ := NewPlan(block.Sample(1), Sizes{1, 100, rows}).Cut(block, nil)
			cells := Gather(pieces)
			slices.SortFunc(cells, func(a, b *Contents[sphere.Point]) int { return a.Index - b.Index })
			keep := func(track Track[sphere.Point]) bool {
				for _, row := range track.Rows {
					got = append(got, fix{row.Time, row.Value, track.Tags[row.Tag]})
				}
				return true
			}
			for _, cell := range cells {
				tracks, _ := new(Merger[sphere.Point]).Merge(cell)
				tracks(keep)
			}
			if travel(t, block).Tracks(keep); fmt.Sprint(got) != fmt.Sprint(slices.Concat(want, want)) {
				t.Error("the rows have changed, or are out of order")
			}
		})
	}
}
