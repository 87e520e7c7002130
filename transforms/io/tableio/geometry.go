package tableio

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/trackbeam/trackbeam/transforms/columnar"
)

// A Geometry makes a Parquet table GeoParquet, by adding the column "geometry". It is made from Float64 columns of the
// table that hold degrees in WGS 84 and no nulls. The zero value is none.
type Geometry struct {
	Type     string
	Vertices []string // a longitude and then a latitude for each
}

// Point returns the geometry of a position.
func Point(lon, lat string) Geometry { return Geometry{"Point", []string{lon, lat}} }

// Line returns the geometry of a straight line.
func Line(fromLon, fromLat, toLon, toLat string) Geometry {
	return Geometry{"LineString", []string{fromLon, fromLat, toLon, toLat}}
}

// Box returns the geometry of a rectangle.
func Box(west, south, east, north string) Geometry {
	return Geometry{"Polygon", []string{west, south, east, south, east, north, west, north, west, south}}
}

var geometryField = columnar.Field{Name: "geometry", Kind: columnar.String}

// prefix returns what well-known binary has before the vertices, or nil for an unknown type.
func (g Geometry) prefix() []byte {
	words := map[string][]uint32{"Point": {1}, "LineString": {2, uint32(len(g.Vertices) / 2)}, "Polygon": {3, 1, uint32(len(g.Vertices) / 2)}}[g.Type]
	if words == nil {
		return nil
	}
	prefix, _ := binary.Append([]byte{1}, binary.LittleEndian, words) // fails only on a type of no fixed size
	return prefix
}

func (g Geometry) validate(schema columnar.Schema) error {
	if g.Type != "" && (g.prefix() == nil || slices.ContainsFunc(schema, func(f columnar.Field) bool { return f.Name == geometryField.Name })) {
		return fmt.Errorf("make the Geometry with Point, Line or Box, and leave the name %q to it", geometryField.Name)
	}
	for _, name := range g.Vertices {
		if !slices.Contains(schema, columnar.Field{Name: name, Kind: columnar.Float64}) {
			return fmt.Errorf("the Geometry needs a Float64 column %q that is not Nullable", name)
		}
	}
	return nil
}

func (g Geometry) addTo(b *columnar.Batch) *columnar.Batch {
	prefix, shapes := g.prefix(), columnar.Column{Field: geometryField}
	var vertices [][]float64
	for _, name := range g.Vertices {
		vertices = append(vertices, b.Column(name).Floats)
	}
	shapes.Text.Data = make([]byte, 0, b.Len()*(len(prefix)+8*len(vertices)))
	var shape []byte
	for row := range b.Len() {
		shape = append(shape[:0], prefix...)
		for _, degrees := range vertices {
			shape = binary.LittleEndian.AppendUint64(shape, math.Float64bits(degrees[row]))
		}
		shapes.Text.Append(shape)
	}
	return b.With(shapes)
}

// metadata leaves out the reference system, which then is longitude and latitude in WGS 84.
func (g Geometry) metadata() string {
	return fmt.Sprintf(`{"version":"1.1.0","primary_column":"geometry","columns":{"geometry":{"encoding":"WKB","geometry_types":[%q]}}}`, g.Type)
}
