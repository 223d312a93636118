# frozen_string_literal: true

require "json"
require "uri"

RSpec.describe "A saved profile", :cupti do
  include_context "with a folder"

  let(:name) { %(</script><script>document.title = "broken"</script><img src=x> \\0 \\& & \u2028 é) }
  let(:profile) do
    array = CUDeviceArray.zeros(:uint8, 1 << 20)
    stream = CUStream.create(:NON_BLOCKING)
    SGC::CU.profile do
      SGC::CU.range(name) do
        SGC::CU.range("inner \xFF") do
          array.fill(0)
          stream.with { array.fill(1) }
          sleep 0.2
        end
      end
    end
  end

  it "is a trace for Perfetto, with a lane for ranges and for each stream" do
    profile.save(path("trace.JSON"))
    trace = JSON.parse(File.read(path("trace.JSON"), encoding: "UTF-8"))
    lanes, events = trace["traceEvents"].partition { _1["ph"] == "M" }
    fill = profile.events.find { _1.kind == :fill }

    expect(lanes.map { _1["args"]["name"] }).to match(["Ranges", /\ADevice 0, stream \d+\z/, /\ADevice 0, stream/])
    expect(events.map { _1.values_at("tid", "name") }).to eq([[0, name], [0, "inner \uFFFD"], [1, "fill"], [2, "fill"]])
    expect(events).to include(include("ts" => be_within(0.001).of(fill.start * 1e6), "ph" => "X",
                                      "dur" => be_within(0.001).of(fill.duration * 1e6),
                                      "args" => { "location" => fill.location, "nbytes" => 1 << 20 }))
  end

  it "is refused under another extension or in a missing folder, and nothing is written" do
    expect { profile.save(path("trace.txt")) }.to raise_error(ArgumentError, /must end in .html or .json\z/)
    expect { profile.save(path("missing/trace.json")) }.to raise_error(Errno::ENOENT)
    expect(Dir.children(folder)).to be_empty
  end

  describe "as a page" do
    let(:browser) { %w[chromium google-chrome].find { system(_1, "--version", %i[out err] => File::NULL) } }

    # Runs the script at the end of the page, and gives its value and the page's errors.
    def in_browser(profile, script)
      skip "bin/setup installs Chromium" unless browser
      profile.save(path("page.html"))
      watch = "<script>errors = []; onerror = error => errors.push(error)</script>"
      report = "<script>value = (() => { #{script} })(); " \
               "document.body.textContent = '@@' + encodeURIComponent(JSON.stringify([value, errors]))</script>"
      file("page.html", File.binread(path("page.html")).sub("<head>") { _1 + watch }.sub("</body>") { report + _1 })
      JSON.parse(URI.decode_www_form_component(dump_page[/@@(%[^<]*)/, 1]))
    end

    def dump_page
      flags = %w[headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync dump-dom
                 disable-component-update window-size=1200,700]
      flags << "no-sandbox" if Process.uid.zero?
      Open3.capture3(browser, *flags.map { "--#{_1}" }, "--user-data-dir=#{path("user")}", path("page.html")).first
    end

    it "draws, zooms, moves and tells of what the pointer is on, with names as text and no network" do
      seen, errors = in_browser(profile, <<~JS)
        const canvas = document.querySelector("canvas"), box = canvas.getBoundingClientRect();
        const text = id => document.getElementById(id).hidden ? null : document.getElementById(id).textContent;
        const send = (Kind, type, x, y, more) =>
          canvas.dispatchEvent(new Kind(type, { clientX: box.left + x, clientY: box.top + y, ...more }));
        const hover = (x, y) => send(PointerEvent, "pointermove", x, y) && text("details");
        const seen = { title: document.title, table: text("table"), hovers: [hover(700, 30), hover(700, 55), hover(9, 30)] };
        seen.colour = [...canvas.getContext("2d").getImageData(900, 26, 1, 1).data];
        seen.views = [text("shown")];
        for (const step of [[WheelEvent, "wheel", 700, 30, { deltaY: -500 }], [PointerEvent, "pointermove", 700, 30, { buttons: 1, movementX: 90 }], [MouseEvent, "dblclick", 700, 30]]) {
          send(...step);
          seen.views.push(text("shown"));
        }
        seen.fetched = performance.getEntriesByType("resource").length + document.querySelectorAll("img, [src]").length;
        return seen;
      JS
      whole, zoomed, moved, again = seen["views"].map { _1.split(" from ").map(&:to_f) }

      expect(errors).to be_empty
      expect(seen).to include("title" => "sgc-cuda profile", "table" => profile.to_s, "fetched" => 0,
                              "colour" => [0x3b, 0x7d, 0x4f, 255],
                              "hovers" => [start_with("#{name}\n").and(include(__FILE__)), start_with("inner"), nil])
      expect([zoomed.first, moved.first, again]).to match([be_within(2).of(whole.first / Math::E), zoomed.first, whole])
      expect(moved.last).to be < zoomed.last
    end

    it "opens when nothing ran" do
      expect(in_browser(SGC::CU.profile { nil }, "return document.getElementById('table').textContent"))
        .to match([start_with("No work ran"), []])
    end
  end
end
