# frozen_string_literal: true

RSpec.describe "Hints about managed memory" do
  let(:array) { CUDeviceArray.from(:int, 1..1000, memory: :managed) }

  it "leave its contents as they are" do
    %i[read_mostly preferred_location accessed_by].each { array.advise(_1).advise(_1, :host).advise(_1, set: false) }
    array.prefetch[500..].prefetch(:host).prefetch(device)
    array[0, 0].prefetch.advise(:read_mostly)

    expect(array.to_a).to eq([*1..1000])
  end

  it "reach the driver", :simulated do
    CUSimulator.fail_next("cuMemPrefetchAsync", :ERROR_INVALID_DEVICE)
    CUSimulator.fail_next("cuMemAdvise", :ERROR_INVALID_DEVICE)

    expect { array.prefetch }.to raise_error(CUInvalidDeviceError, /prefetch managed memory/)
    expect { array.advise(:read_mostly) }.to raise_error(CUInvalidDeviceError, /advise/)
  end

  it "are refused for other memory, and by a wrong name" do
    expect { CUDeviceArray.new(:int, 1).prefetch }.to raise_error(CUInvalidValueError, /memory: :managed/)
    expect { array.advise(:fast) }.to raise_error(ArgumentError, /:read_mostly/)
    expect { array.prefetch(99) }.to raise_error(CUInvalidDeviceError, /no device 99/)
    expect { array.tap(&:free).advise(:read_mostly) }.to raise_error(CUInvalidValueError, /freed/)
  end
end
