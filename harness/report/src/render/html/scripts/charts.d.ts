// A chart as the page holds it. The Rust module `chart` writes these, and describes them.

/** With none, figures are shares. */
type Unit = "count" | "bytes" | "nanoseconds" | null;
type Pair = [number, number];

interface ReferenceLine {
  name: string;
  value: number;
}

interface Axis {
  name: string;
  unit: Unit;
  is_log: boolean;
  categories: [string, string][];
}

interface Key {
  name: string;
  ink: string;
}

type PlotSeries = Key & { points: Pair[] } & (
    | { mark: "line" | "dot" }
    | { mark: "steps"; end: number; is_pale: boolean }
    | { mark: "columns"; unit: Unit }
  );

interface PlotData {
  title: string;
  x: Axis;
  y: Axis;
  series: PlotSeries[];
  rule: ReferenceLine | null;
}

interface BarsData {
  kind: "bars";
  unit: Unit;
  bars: { label: string; segments: (Key & { value: number })[]; total: string }[];
  rule: ReferenceLine | null;
}

interface PageMap {
  label: string;
  ink: string;
  summary: string;
  percents: number[];
  retained: number;
}

interface MapsData {
  kind: "maps";
  cell_bytes: number;
  maps: PageMap[];
}

interface FlameData {
  title: string;
  unit: Unit;
  total: number;
  frame: number | null;
  is_fall: boolean;
  depths: number[];
  names: number[];
  values: number[];
}

interface FlamesData {
  kind: "flames";
  names: string[];
  graphs: FlameData[];
}

type ChartData = { kind: "plots"; plots: PlotData[] } | BarsData | MapsData | FlamesData;

/** A place in the window. */
interface Place {
  clientX: number;
  clientY: number;
}
