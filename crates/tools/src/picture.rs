//! Images, made fit for a model's API.

use std::io::{Cursor, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngDecoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult};

use crate::{Content, Output};

const LARGEST_FILE: u64 = 128 << 20;
/// Pixels. Anthropic refuses more once a request holds many images.
const LONGEST_SIDE: u32 = 2000;
/// Under 5 MB in base64.
const LARGEST_SENT: usize = 3_500_000;
const JPEG_LS: &[u8] = b"\xff\xd8\xff\xf7";

pub fn format_of(start: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Bmp, Gif, Jpeg, Png, WebP};
    image::guess_format(start).ok().filter(|format| {
        matches!(format, Jpeg | Png | Gif | WebP | Bmp) && !start.starts_with(JPEG_LS)
    })
}

/// It is decoded even where it is passed on as it is: an API refuses a whole conversation for one broken image.
pub fn show(file: &mut impl Read, format: ImageFormat) -> Result<Output, String> {
    let mut bytes = Vec::new();
    if file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?
        as u64
        > LARGEST_FILE
    {
        return Err("it is over 128 MiB, which is too large to show; shrink it first".to_owned());
    }
    if format == ImageFormat::Png
        && PngDecoder::new(Cursor::new(&bytes)).and_then(|png| png.is_apng()).unwrap_or(false)
    {
        return Err("it is an animated PNG, which models do not take".to_owned());
    }
    let unreadable = |error| format!("it cannot be decoded: {error}");
    let mut picture = decode(&bytes, format).map_err(unreadable)?;
    let (width, height, mut sent) = (picture.width(), picture.height(), format);
    let mut side = width.max(height);
    while side > LONGEST_SIDE || bytes.len() > LARGEST_SENT || sent == ImageFormat::Bmp {
        side = side.min(LONGEST_SIDE);
        if side < picture.width().max(picture.height()) {
            picture = picture.thumbnail(side, side);
        }
        (bytes, sent) = encode(&picture, format).map_err(unreadable)?;
        side = side * 3 / 4;
    }
    let mut text = format!("An image of {width}x{height} pixels");
    if picture.width() != width {
        text += &format!(", shown at {}x{}", picture.width(), picture.height());
    }
    let mut output = Output::text(text + ".");
    output.content.push(Content::Image {
        data: BASE64_STANDARD.encode(bytes),
        mime_type: sent.to_mime_type().to_owned(),
    });
    Ok(output)
}

fn decode(bytes: &[u8], format: ImageFormat) -> ImageResult<DynamicImage> {
    let mut decoder = ImageReader::with_format(Cursor::new(bytes), format).into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// As PNG, unless it was a photograph or is too large as one.
fn encode(picture: &DynamicImage, was: ImageFormat) -> ImageResult<(Vec<u8>, ImageFormat)> {
    let mut bytes = Vec::new();
    if was != ImageFormat::Jpeg {
        picture.write_to(Cursor::new(&mut bytes), ImageFormat::Png)?;
        if bytes.len() <= LARGEST_SENT {
            return Ok((bytes, ImageFormat::Png));
        }
        bytes.clear();
    }
    picture.to_rgb8().write_with_encoder(JpegEncoder::new_with_quality(&mut bytes, 85))?;
    Ok((bytes, ImageFormat::Jpeg))
}
